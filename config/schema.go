package config

import "time"

// key declares one setting.
type key struct {
	name string
	read func(into *Settings, v value) error
}

var schema = []key{
	declare("vm.cpus", integer(1, 255), func(s *Settings) *int { return &s.VM.CPUs }),
	declare("vm.memory", size(512*MiB, TiB, MiB, "GiB"), func(s *Settings) *Size { return &s.VM.Memory }),
	declare("vm.disk", size(GiB, 8*TiB, MiB, "GiB"), func(s *Settings) *Size { return &s.VM.Disk }),
	declare("vm.accel", word(AccelAuto, AccelHardware, AccelSoftware), func(s *Settings) *Accel { return &s.VM.Accel }),
	declare("network.outbound", boolean(), func(s *Settings) *bool { return &s.Network.Outbound }),
	declare("logs.maxSize", size(KiB, 10*GiB, 1, "MiB"), func(s *Settings) *Size { return &s.Logs.MaxSize }),
	declare("logs.keep", integer(0, 1000), func(s *Settings) *int { return &s.Logs.Keep }),
	declare("supervisor.maxRestarts", integer(0, 1_000_000), func(s *Settings) *int { return &s.Supervisor.MaxRestarts }),
	declare("supervisor.period", duration(time.Second, 24*time.Hour), func(s *Settings) *time.Duration { return &s.Supervisor.Period }),
}

func declare[T any](name string, t valueType[T], field func(*Settings) *T) key {
	return key{name: name, read: func(into *Settings, v value) (err error) {
		*field(into), err = t.parse(v)
		return err
	}}
}
