// Package harness drives a built rd from outside, for the integration tests and the soak.
// It signals only processes of the instances that it has made.
//
// A suite is a folder in itest. It begins like this:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestWithNoGuest(t *testing.T) {
//		in := harness.WithoutVM(t)
//		in.RD("daemon", "start")
//	}
//
//	func TestWithAGuest(t *testing.T) {
//		in := harness.Bootable(t, harness.Emulated)
//		in.RD("start")
//	}
//
// The suites of one run share one build of rd and one guest image, and take turns to boot guests.
// [Once] shares other builds. A suite whose guests need outbound access uses [MainOffline] and [NewOffline].
// A test that is too slow for `make test` has the build tag slow, or asks [Slow].
package harness
