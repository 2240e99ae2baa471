//go:build unix

package main

import "os/exec"

const defaultEditor = "vi"

// editorCommand gives the variable to a shell, as git does, since it may hold arguments. The path is passed as a separate argument.
func editorCommand(editor, path string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", editor+` "$@"`, editor, path)
}
