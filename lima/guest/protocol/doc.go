// Package protocol is how the host and the agent in the guest speak to each other over virtio-serial ports.
//
// A port is one endless stream of bytes in each direction. Neither end learns reliably that the other has been
// replaced, and a process that is killed may leave half a message behind. [Connect] and [Port.Accept] therefore
// divide the stream into sessions, and a session never delivers bytes that were written for another.
//
// It is rd's own wiring and may change in any release.
package protocol

// Version differs whenever one end could misread the other.
const Version = 1
