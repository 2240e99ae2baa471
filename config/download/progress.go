package download

import (
	"fmt"
	"time"

	"github.com/docker/go-units"

	"example.com/rd/config"
)

// reportInterval is long because each report is a line in a pipe or a log.
const reportInterval = 2 * time.Second

// Progress is how far a download has come.
type Progress struct {
	// Done includes what an earlier attempt fetched. Total is zero if the server does not tell it.
	Done, Total config.Size
	// Rate is this attempt's bytes per second, or zero before any have come.
	Rate config.Size
}

// String reads like "12 of 300 MiB, 4.2 MiB/s".
func (p Progress) String() string {
	text := fmt.Sprintf("%d MiB", p.Done/config.MiB)
	if p.Total > 0 {
		text = fmt.Sprintf("%d of %d MiB", p.Done/config.MiB, p.Total/config.MiB)
	}
	if p.Rate > 0 {
		text += units.CustomSize(", %.1f %s/s", float64(p.Rate), 1024, []string{"B", "KiB", "MiB", "GiB"})
	}
	return text
}

// meter is a writer that counts bytes and reports Progress.
type meter struct {
	offset, received, total config.Size
	began, reported         time.Time
	callback                func(Progress)
}

func (m *meter) Write(data []byte) (int, error) {
	m.received += config.Size(len(data))
	if time.Since(m.reported) >= reportInterval {
		m.report()
	}
	return len(data), nil
}

func (m *meter) report() {
	m.reported = time.Now()
	if m.callback != nil {
		elapsed := max(m.reported.Sub(m.began), time.Millisecond)
		m.callback(Progress{Done: m.offset + m.received, Total: m.total, Rate: config.Size(float64(m.received) / elapsed.Seconds())})
	}
}
