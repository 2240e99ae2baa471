// Command probe is what the tests run in containers, for the things that busybox cannot do.
package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"os"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/crypto/ssh/agent"
)

func main() {
	log.SetFlags(0)
	switch args := os.Args[2:]; os.Args[1] {
	case "echo":
		for _, port := range args {
			go echoTCP(must(net.Listen("tcp", ":"+port)))
			go echoUDP(must(net.ListenPacket("udp", ":"+port)))
		}
		select {}
	case "ask":
		ask(args[0], args[1])
	case "watch":
		watch(args)
	case "keys":
		for _, key := range must(agent.NewClient(must(net.Dial("unix", args[0]))).List()) {
			fmt.Println(key.Comment)
		}
	case "docker":
		conn := must(net.Dial("unix", args[0]))
		must(io.WriteString(conn, "GET /_ping HTTP/1.0\r\n\r\n"))
		must(io.Copy(os.Stdout, conn))
	case "lookup":
		fmt.Println(must(net.ResolveIPAddr("ip4", args[0])))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func echoTCP(listener net.Listener) {
	for {
		conn := must(listener.Accept())
		go func() {
			defer conn.Close()
			_, _ = io.Copy(conn, conn) // the client sees a failure
		}()
	}
}

func echoUDP(conn net.PacketConn) {
	buffer := make([]byte, 1<<16)
	for {
		if n, from, err := conn.ReadFrom(buffer); err == nil {
			must(conn.WriteTo(buffer[:n], from))
		}
	}
}

// ask prints whether an echo server returns all that it is sent. Over TCP that is more than the buffers hold, and ends with a half-close.
func ask(network, address string) {
	conn, sent := must(net.Dial(network, address)), make([]byte, 4<<20)
	must(rand.Read(sent))
	if stream, ok := conn.(*net.TCPConn); ok {
		go func() {
			must(stream.Write(sent))
			must(0, stream.CloseWrite())
		}()
		fmt.Println(bytes.Equal(must(io.ReadAll(stream)), sent))
		return
	}
	sent, received := sent[:3000], make([]byte, 1<<16)
	must(conn.Write(sent))
	fmt.Println(bytes.Equal(received[:must(conn.Read(received))], sent))
}

func watch(paths []string) {
	watcher := must(fsnotify.NewWatcher())
	for _, path := range paths {
		must(0, watcher.Add(path))
	}
	fmt.Println("watching")
	for event := range watcher.Events {
		fmt.Println(event.Op, event.Name)
	}
}
