package config

import "time"

// The settings that others refer to by name.
const (
	// RunningKey is the one setting that is kept in the instance's state, and not in the file.
	RunningKey     = "running"
	DiskKey        = "vm.disk"
	ProcessesTable = "processes"
)

// Schema declares every setting of the file. Validation, help, completion, the
// JSON Schema and the reference page all come from it.
var Schema = []Key{
	declare(Key{
		Name: "vm.cpus", Cost: RebootsVM, Help: "The guest's processors",
		hostDefault: "half the host's, from 2 to 8",
	}, integer(1, 255), func(s *Settings, _ Path) *int { return &s.VM.CPUs }),
	declare(Key{
		Name: "vm.memory", Cost: RebootsVM, Help: "The guest's memory",
		hostDefault: "a quarter of the host's, from 2 to 8 GiB",
	}, size(512*MiB, TiB, MiB, "GiB"), func(s *Settings, _ Path) *Size { return &s.VM.Memory }),
	declare(Key{
		Name: DiskKey, Cost: RebootsVM, Help: "The data disk's size; it is sparse, and grows but never shrinks",
	}, size(GiB, 8*TiB, MiB, "GiB"), func(s *Settings, _ Path) *Size { return &s.VM.Disk }),
	declare(Key{
		Name: "vm.accel", Cost: RebootsVM, Help: "How the guest's code runs; auto tests KVM, and falls back to emulation with a warning",
	}, word(AccelAuto, AccelHardware, AccelSoftware), func(s *Settings, _ Path) *Accel { return &s.VM.Accel }),

	declare(Key{
		Name: "network.outbound", Cost: RebootsVM, Help: "Whether the guest may reach anything beyond itself",
	}, boolean(), func(s *Settings, _ Path) *bool { return &s.Network.Outbound }),

	declare(Key{
		Name: "logs.maxSize", Cost: Live, Help: "A log is rotated within a second of reaching this size",
	}, size(KiB, 10*GiB, 1, "MiB"), func(s *Settings, _ Path) *Size { return &s.Logs.MaxSize }),
	declare(Key{
		Name: "logs.keep", Cost: Live, Help: "How many rotated files of each log are kept",
	}, integer(0, 1000), func(s *Settings, _ Path) *int { return &s.Logs.Keep }),

	declare(Key{
		Name: "supervisor.maxRestarts", Cost: Live, Help: "How often one actor may restart within the period, before it is parked",
	}, integer(0, 1_000_000), func(s *Settings, _ Path) *int { return &s.Supervisor.MaxRestarts }),
	declare(Key{
		Name: "supervisor.period", Cost: Live, Help: "The time over which restarts are counted",
	}, duration(time.Second, 24*time.Hour), func(s *Settings, _ Path) *time.Duration { return &s.Supervisor.Period }),

	declare(Key{
		Name: "processes.NAME.command", Cost: RestartsProcess, Help: "The program and its arguments; no shell reads them",
		hostDefault: "none; it is required",
	}, command(), func(s *Settings, p Path) *[]string { return &s.process(p[1]).Command }),
	declare(Key{
		Name: "processes.NAME.dir", Cost: RestartsProcess, Help: "Its working folder; ~ is your home, and a relative path starts at rd.toml's folder",
	}, text(), func(s *Settings, p Path) *string { return &s.process(p[1]).Dir }),
	declare(Key{
		Name: "processes.NAME.env.VARIABLE", Cost: RestartsProcess, Help: "A variable to add to its environment",
		hostDefault: "the daemon's own",
	}, text(), func(s *Settings, p Path) *string { return s.process(p[1]).Env.value(p[3]) }),
	declare(Key{
		Name: "processes.NAME.restart", Cost: RestartsProcess, Help: "When it restarts: after any exit, only after a failure, or never",
	}, word(Permanent, Transient, Temporary), func(s *Settings, p Path) *Restart { return &s.process(p[1]).Restart }),
	declare(Key{
		Name: "processes.NAME.stopSignal", Cost: RestartsProcess, Help: "The signal that asks it and its descendants to end",
	}, signal(), func(s *Settings, p Path) *Signal { return &s.process(p[1]).StopSignal }),
	declare(Key{
		Name: "processes.NAME.stopTimeout", Cost: RestartsProcess, Help: "How long they have to end, before they are killed",
	}, duration(0, 10*time.Minute), func(s *Settings, p Path) *time.Duration { return &s.process(p[1]).StopTimeout }),
	declare(Key{
		Name: "processes.NAME.needs", Cost: RestartsProcess, Help: "What must be up before it starts: other processes, engine or kubernetes",
	}, needs(), func(s *Settings, p Path) *[]string { return &s.process(p[1]).Needs }),
}

// Running declares RunningKey.
var Running = declare(Key{
	Name: RunningKey, Cost: StartsOrStops, Help: "Whether the VM and your processes run; it is kept with the instance, not in rd.toml",
}, boolean(), func(*Settings, Path) *bool { return new(bool) })
