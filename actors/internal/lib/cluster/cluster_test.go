package cluster

import (
	"crypto/x509"
	"fmt"
	"maps"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config"
)

func TestWhereAClusterMayGo(t *testing.T) {
	for _, tc := range []struct{ has, setting, want string }{
		{"", "", "1.34.3"}, {"", "1.33", "1.33"}, {"1.33.4", "", "1.34.3"}, {"1.32.0", "", "1.32.0"}, {"1.35.1", "", "1.35.1"},
		{"1.33.4", "v1.33", "1.33.4"}, {"1.33.4", "1.33.5", "1.33.5"}, {"1.33.4", "1.34", "1.34"},
		{"1.33.4", "1.33.3", "cannot go back"}, {"1.33.4", "1.32", "cannot go back"}, {"1.33.4", "1.35.0", "cannot skip"},
	} {
		has, _ := config.ParseVersion(tc.has)
		setting, _ := config.ParseVersion(tc.setting)
		record := Record{Version: has}
		if err := record.CheckStep(record.Wanted(setting)); err != nil {
			assert.Check(t, tc.want[0] == 'c' && cmp.ErrorContains(err, tc.want)().Success(), "%v: %v", tc, err)
		} else {
			assert.Check(t, cmp.Equal(record.Wanted(setting).String(), tc.want), fmt.Sprint(tc))
		}
	}
}

func trusts(t *testing.T, ca, leaf Pair, at time.Time) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Certificate))
	pair, err := leaf.TLS()
	assert.NilError(t, err)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err
}

func TestCertificatesAreRenewedBeforeTheyExpire(t *testing.T) {
	now := time.Now()
	first, err := Keys{}.Renewed(now)
	assert.NilError(t, err)
	keys, renewals := first, 0
	for range 12 * 12 {
		now = now.Add(30 * day)
		assert.NilError(t, trusts(t, keys[CA], keys["server"], now))
		next, err := keys.Renewed(now)
		assert.NilError(t, err)
		assert.NilError(t, trusts(t, keys[CA], next[Admin], now), "a client that has the earlier CA")
		if !maps.Equal(next, keys) {
			renewals++
		}
		keys = next
	}
	assert.Assert(t, renewals > 12 && renewals < 24, renewals)
	assert.Equal(t, keys["tokens"].Key, first["tokens"].Key)

	keys[CA] = Pair{Certificate: "damaged"}
	keys, err = keys.Renewed(now)
	assert.NilError(t, err)
	assert.NilError(t, trusts(t, keys[CA], keys[Admin], now))
	assert.Assert(t, trusts(t, keys[CA], keys["front-proxy"], now) != nil)
}
