// Twenty requests hang in their handler while others come and go. A line of input has Go list its goroutines.
package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"syscall"
)

var arrived, never = make(chan int), make(chan int)

func hang(http.ResponseWriter, *http.Request) { arrived <- 1; <-never }

func answer(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, make([]int, 1000)) }

func load(client *http.Client, url string) {
	for {
		if reply, err := client.Get(url); err == nil {
			io.Copy(io.Discard, reply.Body)
			reply.Body.Close()
		}
	}
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PTRACER, ^uintptr(0), 0)
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	http.HandleFunc("/hang", hang)
	http.HandleFunc("/", answer)
	go http.Serve(listener, nil)
	url := "http://" + listener.Addr().String()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}}
	for i := 0; i < 20; i++ {
		go client.Get(url + "/hang")
		<-arrived
	}
	for i := 0; i < 8; i++ {
		go load(client, url)
	}
	input := bufio.NewScanner(os.Stdin)
	for fmt.Println("ready"); input.Scan(); fmt.Println("ready") {
		text := make([]byte, 1<<20)
		os.WriteFile("truth.txt", text[:runtime.Stack(text, true)], 0o600)
	}
}
