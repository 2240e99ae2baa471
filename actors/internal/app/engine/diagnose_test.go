package engine

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func TestDiagnose(t *testing.T) {
	const idle = "System=running\nActiveState=active\nMainPID=5\nNRestarts=0\nThreads=SSS\nTicks=70\n"
	thrice := func(extra string) []string { return []string{idle + extra, idle + extra, idle + extra} }
	for name, tc := range map[string]struct {
		outputs []string
		reason  control.Reason
		repair  repair
	}{
		"too soon to say":       {[]string{idle, idle}, messages.ReasonNotAnswering, noRepair},
		"deadlocked":            {thrice(""), messages.ReasonNotAnswering, killService},
		"frozen as it starts":   {thrice("ActiveState=activating\nThreads=TTT\n"), messages.ReasonNotAnswering, killService},
		"waiting as it starts":  {thrice("ActiveState=activating\n"), messages.ReasonNotAnswering, noRepair},
		"starved of processors": {thrice("Threads=SRS\n"), messages.ReasonNotAnswering, noRepair},
		"waiting for the disk":  {thrice("Threads=SDS\n"), messages.ReasonNotAnswering, noRepair},
		"working":               {[]string{idle, idle, idle + "Ticks=71"}, messages.ReasonNotAnswering, noRepair},
		"replaced meanwhile":    {[]string{idle, idle, idle + "MainPID=6"}, messages.ReasonNotAnswering, noRepair},
		"stopped":               {[]string{idle + "ActiveState=inactive"}, messages.ReasonNotAnswering, startService},
		"socket deleted":        {[]string{idle + "Socket=missing"}, messages.ReasonNotAnswering, startService},
		"not yet started":       {[]string{idle + "ActiveState=inactive\nSystem=starting"}, messages.ReasonNotAnswering, noRepair},
		"powering off":          {[]string{idle + "ActiveState=inactive\nSystem=stopping"}, messages.ReasonStopping, noRepair},
		"crash loop":            {[]string{idle, idle + "NRestarts=3"}, messages.ReasonNotAnswering, startService},
		"no data disk":          {[]string{"DataProblem=bad superblock"}, messages.ReasonDataDiskDamaged, noRepair},
	} {
		var samples []sample
		for _, output := range tc.outputs {
			samples = append(samples, parseSample(output))
		}
		finding, repair := daemons[config.Moby].diagnose(samples, true)
		assert.Check(t, cmp.Equal(finding.Reason, tc.reason), name)
		assert.Check(t, cmp.Equal(repair, tc.repair), name)
	}
}

func TestAnIdleEngineThatNoPingReachedIsNotHung(t *testing.T) {
	idle := sample{symptom: unreachable, unit: "active", pid: 5, threads: "S"}
	assert.Assert(t, !hung([]sample{idle, idle, idle}))
}

func TestAnEngineThatKeepsExitingFailsAndIsStillRetried(t *testing.T) {
	// systemd gives up on dockerd, but restarts containerd for ever. The first sample may come after any number of restarts.
	for name, next := range map[string]func(sinceRepair int) sample{
		"given up": func(n int) sample {
			return []sample{{unit: "activating", restarts: 1}, {unit: "failed", restarts: 3, lastLog: "why"}}[min(n, 1)]
		},
		"restarted": func(n int) sample { return sample{unit: "activating", restarts: 1 + n, lastLog: "why"} },
	} {
		var samples []sample
		var reasons []control.Reason
		repairs, sinceRepair := 0, 0
		for range 3 * failedRepairSamples {
			now := next(sinceRepair)
			now.repairs, sinceRepair = repairs, sinceRepair+1
			samples = append(samples[max(len(samples)-maxSamples, 0):], now)
			finding, fix := daemons[config.Moby].diagnose(samples, false)
			if reasons = append(reasons, finding.Reason); finding.Reason == control.ReasonFailed {
				assert.Assert(t, cmp.Contains(finding.Message, "dockerd keeps exiting: why"), name)
			}
			if fix == startService {
				repairs, sinceRepair = repairs+1, 0
			}
		}
		assert.DeepEqual(t, slices.Compact(reasons), []control.Reason{messages.ReasonStarting, control.ReasonFailed})
		assert.Equal(t, repairs, maxRepairs+2, name)
	}
}
