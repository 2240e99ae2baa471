package lima

import (
	"context"

	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/lima/internal/image"
)

func (i *Instance) order(s config.Settings) image.Order {
	return image.Order{Paths: i.paths, Settings: s}
}

// BuildImage puts the guest image in the cache, unless it is there, and returns its folder.
func (i *Instance) BuildImage(ctx context.Context, s config.Settings, stage func(string)) (string, error) {
	if err := config.CheckPlatform(); err != nil {
		return "", err
	}
	return i.order(s).Ensure(ctx, stage)
}

// RefreshImage is BuildImage even if the cache has it. It then drops the others that none of the instances uses.
func (i *Instance) RefreshImage(ctx context.Context, s config.Settings, instances []paths.Paths, stage func(string)) (string, error) {
	if err := config.CheckPlatform(); err != nil {
		return "", err
	}
	return i.order(s).Refresh(ctx, instances, stage)
}

// CheckImage refuses a vm.image that cannot give a guest, so that it does not cost the one that runs.
func (i *Instance) CheckImage(s config.Settings) error {
	if order := i.order(s); !order.FilledBy(i.paths.System()) {
		return order.Check()
	}
	return nil
}
