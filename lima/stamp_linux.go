package lima

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

// stampOf differs once a file has been written or replaced, and is empty if there is none. No program can set the time of change.
func stampOf(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, " ", stat.Size, " ", stat.Mtim.Nano(), " ", stat.Ctim.Nano())
}

func hostProcessor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // without /proc, no guest starts anyway
	traits := regexp.MustCompile(`(?m)^(model name|flags)\s*:.*`).FindAll(info, 2)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", traits)))
}
