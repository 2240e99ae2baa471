// Command arch prints the architecture that it was built for, and its effective user ID.
package main

import (
	"fmt"
	"os"
	"runtime"
)

func main() { fmt.Println(runtime.GOARCH, os.Geteuid()) }
