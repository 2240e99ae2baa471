package heart

const fdDir = "/dev/fd"

// macOS has no name for a program whose file has been replaced.
func runningFile() string { return installedPath() }

// Orphans go to launchd, which reaps them. rd finds one only by its record.
func adoptOrphans() error { return nil }

func killOrphans() error { return nil }
