package main

import (
	"os/exec"

	"golang.org/x/sys/windows"
)

const defaultEditor = "notepad"

// editorCommand splits the variable as Windows would, since it may hold arguments.
func editorCommand(editor, path string) *exec.Cmd {
	words, err := windows.DecomposeCommandLine(editor)
	if err != nil || len(words) == 0 {
		words = []string{editor}
	}
	return exec.Command(words[0], append(words[1:], path)...)
}
