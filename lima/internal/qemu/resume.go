package qemu

import (
	"context"
	"strconv"
	"time"

	"example.com/rd/lima/internal/qemu/qmp"
)

// resume makes a suspended guest run again, however far a save or an earlier resume got, and sets its clock.
func (m machine) resume(ctx context.Context) error {
	// This has no timeout of its own, because QEMU does not answer while it reads a saved guest.
	if err := m.withMonitor(ctx, commandSocket, unpause); err != nil {
		return err
	}
	conn, err := m.dialControl(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.request(ctx, requestWake, ""); err != nil {
		return err
	}
	if err := conn.request(ctx, requestSetTime, strconv.FormatInt(time.Now().UnixMicro(), 10)); err != nil || !m.AfterStop {
		return err
	}
	return conn.request(ctx, requestStart, "")
}

func unpause(ctx context.Context, monitor *qmp.Monitor) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		state, err := monitor.RunState(ctx)
		switch {
		case err != nil:
			return err
		case state == qmp.Loading || state == qmp.Saving:
			continue
		case state != qmp.Paused && state != qmp.Saved:
			return nil
		}
		// An abandoned save must end first, or it would pause the guest again.
		if over, _ := monitor.SaveOutcome(ctx); over {
			return monitor.Do(ctx, "cont")
		}
		if err := monitor.Do(ctx, "migrate_cancel"); err != nil {
			return err
		}
	}
}
