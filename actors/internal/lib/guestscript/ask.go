package guestscript

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// Asker returns a function that sends one line to a script, and returns the line that it answers with.
func Asker(pipes io.ReadWriter) func(request string) (string, error) {
	answers := bufio.NewScanner(pipes)
	return func(request string) (string, error) {
		if _, err := fmt.Fprintln(pipes, request); err != nil || !answers.Scan() {
			return "", cmp.Or(answers.Err(), errors.New("it exited"))
		}
		if answers.Text() == "failed" {
			return "", fmt.Errorf("it could not carry out %q", request)
		}
		return answers.Text(), nil
	}
}
