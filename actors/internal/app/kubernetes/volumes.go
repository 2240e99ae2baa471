package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
)

const (
	claimsPath  = "/api/v1/persistentvolumeclaims"
	volumesPath = "/api/v1/persistentvolumes"
	// provisioner is named by the default storage class.
	provisioner   = "rd.local/data-disk"
	volumesFolder = "/var/lib/rd/kubernetes/volumes/"
)

// ownVolume is the form of the names that rd gives. No other folder is ever removed.
var ownVolume = regexp.MustCompile(`^pvc-[0-9a-f-]{36}$`)

type claim struct {
	Metadata metadata
	Spec     struct {
		VolumeName, StorageClassName, VolumeMode string
		AccessModes                              json.RawMessage
		Resources                                struct{ Requests struct{ Storage string } }
		DataSourceRef, Selector                  *struct{}
	}
}

// isWaiting is false of a claim that an empty folder would not satisfy.
func (c claim) isWaiting() bool {
	return c.Metadata.Annotations["volume.kubernetes.io/storage-provisioner"] == provisioner && c.Metadata.DeletionTimestamp == "" &&
		c.Spec.VolumeName == "" && c.Spec.VolumeMode != "Block" && c.Spec.DataSourceRef == nil && c.Spec.Selector == nil
}

type volume struct {
	Metadata metadata
	Spec     struct{ PersistentVolumeReclaimPolicy string }
	Status   struct{ Phase string }
}

func (v volume) isSpent() bool {
	return v.Status.Phase == "Released" && v.Spec.PersistentVolumeReclaimPolicy == "Delete"
}

func (v volume) isOurs() bool {
	return v.Metadata.Annotations["pv.kubernetes.io/provisioned-by"] == provisioner && ownVolume.MatchString(v.Metadata.Name)
}

// provideVolumes makes a folder on the data disk for each claim, and removes it after the claim.
func (w *watcher) provideVolumes(ctx context.Context) error {
	claims, claimsErr := list[claim](ctx, w.api, claimsPath)
	volumes, err := list[volume](ctx, w.api, volumesPath)
	if err = errors.Join(claimsErr, err); err != nil {
		return err
	}
	made := map[string]bool{}
	for _, v := range volumes {
		if made[v.Metadata.Name] = true; v.isOurs() {
			err = errors.Join(err, w.retireVolume(ctx, v))
		}
	}
	for _, c := range claims {
		if name := "pvc-" + c.Metadata.UID; c.isWaiting() && !made[name] {
			err = errors.Join(err, w.makeVolume(ctx, name, c))
		}
	}
	return err
}

// The finalizer keeps a volume that is deleted with its claim until its folder has gone.
const volumeObject = `{"apiVersion": "v1", "kind": "PersistentVolume",
	"metadata": {"name": %q, "finalizers": ["` + provisioner + `"], "annotations": {"pv.kubernetes.io/provisioned-by": %q}},
	"spec": {
		"hostPath": {"path": %q, "type": "Directory"}, "capacity": {"storage": %q}, "accessModes": %s,
		"storageClassName": %q, "persistentVolumeReclaimPolicy": %q,
		"claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": %q, "name": %q, "uid": %q}}}`

func (w *watcher) makeVolume(ctx context.Context, name string, c claim) error {
	class, err := get[struct{ ReclaimPolicy string }](ctx, w.api, "/apis/storage.k8s.io/v1/storageclasses/"+c.Spec.StorageClassName)
	if err != nil {
		return err
	}
	// Open to all, as a pod may run as any user.
	if _, err := w.spec.Guest.Run(ctx, "sudo", "sh", "-c", `mkdir -p -m 0777 "$0" && sync "$0"`, volumesFolder+name); err != nil {
		return err
	}
	return w.api.apply(ctx, volumesPath+"/"+name, fmt.Sprintf(volumeObject, name, provisioner, volumesFolder+name, c.Spec.Resources.Requests.Storage,
		c.Spec.AccessModes, c.Spec.StorageClassName, class.ReclaimPolicy, c.Metadata.Namespace, c.Metadata.Name, c.Metadata.UID))
}

func (w *watcher) retireVolume(ctx context.Context, v volume) error {
	path := volumesPath + "/" + v.Metadata.Name
	if v.isSpent() {
		if _, err := w.spec.Guest.Run(ctx, "sudo", "rm", "-rf", "--one-file-system", volumesFolder+v.Metadata.Name); err != nil {
			return err
		}
		if err := w.api.do(ctx, request{method: http.MethodDelete, path: path}); err != nil {
			return err
		}
	} else if v.Metadata.DeletionTimestamp == "" || v.Status.Phase == "Bound" {
		return nil
	}
	const letGo = `{"metadata": {"$deleteFromPrimitiveList/finalizers": ["` + provisioner + `"]}}`
	return w.api.do(ctx, request{http.MethodPatch, path, "application/strategic-merge-patch+json", letGo})
}
