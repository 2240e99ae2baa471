package heart

const ownFiles = "/dev/fd"

// macOS has no name for a program whose file has been replaced.
func runningFile() string { return installedPath() }

// Orphans go to launchd, which reaps them. Only a record leads to one.
func adoptOrphans() error { return nil }

func killOrphans() error { return nil }
