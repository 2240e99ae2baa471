// Command probe is what the tests run in containers, for the things that busybox cannot do.
package main

import (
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
