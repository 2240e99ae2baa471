package download

import (
	"context"
	_ "crypto/sha256" // digest needs the algorithms linked in
	_ "crypto/sha512"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
)

// ErrNotListed reports a checksum list that has no valid entry for a file.
var ErrNotListed = errors.New("has no checksum")

// Checksum fetches a list such as sha256sum and sha512sum write, and returns the sum of the named file.
// An empty name takes the first entry, which suits a FILE.sha256 that may hold nothing but the sum.
func (c Client) Checksum(ctx context.Context, listURL, name string) (digest.Digest, error) {
	list, err := c.Text(ctx, listURL)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(list) {
		line = strings.TrimSpace(line)
		encoded, listed := line, ""
		if i := strings.IndexAny(line, " \t"); i >= 0 {
			encoded, listed = line[:i], strings.TrimPrefix(strings.TrimLeft(line[i:], " \t*"), "./")
		}
		for _, algorithm := range []digest.Algorithm{digest.SHA256, digest.SHA512} {
			sum := digest.NewDigestFromEncoded(algorithm, strings.ToLower(encoded))
			if (name == "" || name == listed) && sum.Validate() == nil {
				return sum, nil
			}
		}
	}
	return "", fmt.Errorf("%s %w", listURL, ErrNotListed)
}
