package shell

import "os"

// Windows has no signal for a change of size.
var resized []os.Signal
