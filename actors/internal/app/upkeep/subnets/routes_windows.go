package subnets

import "errors"

// No guest runs on Windows, so this is never called.
func hostRoutes() ([]route, error) { return nil, errors.ErrUnsupported }
