// Goroutines in known places. The argument names a scene; a line of input has Go list them in truth.txt.
package main

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

var (
	never   = make(chan int)
	lock    sync.Mutex
	started sync.WaitGroup
	sink    int
	kept    [1 << 14][]*int
)

// These are inlined.
func query()    { time.Sleep(time.Hour) }
func loadUser() { query() }

//go:noinline
func serve() { started.Done(); loadUser() }

//go:noinline
func consume() { started.Done(); <-never }

//go:noinline
func contend() { started.Done(); lock.Lock() }

//go:noinline
func readPipe() {
	var ends [2]int
	syscall.Pipe(ends[:])
	started.Done()
	syscall.Read(ends[0], make([]byte, 1))
}

//go:noinline
func recurse(depth int) {
	if depth == 0 {
		consume()
	} else {
		recurse(depth - 1)
	}
}

//go:noinline
func compute() {
	started.Done()
	for {
		sink++
	}
}

//go:noinline
func allocate() {
	started.Done()
	for i := 0; ; i++ {
		kept[i%len(kept)] = make([]*int, 64)
	}
}

//go:noinline
func grow(depth int) int {
	var room [100]int
	if depth > 0 {
		room[sink] = grow(depth - 1)
	}
	return room[sink]
}

// Each new goroutine starts with a small stack, which the runtime must move several times.
func growStacks() {
	started.Done()
	for done := make(chan int); ; <-done {
		go func() { done <- grow(60) }()
	}
}

// The two paths have frames of one size, so a stack that is mixed from both would still unwind.
//
//go:noinline
func sendInner(pipe chan int) { pipe <- 1 }

//go:noinline
func sendOuter(pipe chan int) { sendInner(pipe) }

//go:noinline
func receiveInner(pipe chan int) { <-pipe }

//go:noinline
func receiveOuter(pipe chan int) { receiveInner(pipe) }

func alternate(pipe chan int, sends bool) {
	started.Done()
	for ; ; sends = !sends {
		if sends {
			sendOuter(pipe)
		} else {
			receiveOuter(pipe)
		}
	}
}

func start(count int, body func()) {
	started.Add(count)
	for i := 0; i < count; i++ {
		go body()
	}
}

func park() { select {} }

// Go cannot move or scan a stack that has unknown code on it, so this one is grown first.
func parkInGeneratedCode() {
	const address = 0x10000000
	syscall.Syscall6(syscall.SYS_MMAP, address, 1, syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC,
		syscall.MAP_PRIVATE|syscall.MAP_ANONYMOUS|syscall.MAP_FIXED, 0, 0)
	code := (*[8]byte)(unsafe.Pointer(uintptr(address)))
	// push %rbp; mov %rsp, %rbp; call *%rax; pop %rbp; ret
	*code = [8]byte{0x55, 0x48, 0x89, 0xe5, 0xff, 0xd0, 0x5d, 0xc3}
	closure := &code
	grow(10)
	started.Done()
	(*(*func(uintptr))(unsafe.Pointer(&closure)))(reflect.ValueOf(park).Pointer())
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PTRACER, ^uintptr(0), 0)
	switch os.Args[1] {
	case "waits":
		lock.Lock()
		start(30, serve)
		start(10, consume)
		start(3, contend)
		start(1, readPipe)
		start(1, func() { recurse(20) })
	case "deep":
		start(1, func() { recurse(2000) })
		start(1, func() { recurse(200000) })
	case "compute":
		start(3, compute)
	case "allocate":
		start(4, allocate)
	case "grow":
		start(1, growStacks)
	case "generated":
		start(1, parkInGeneratedCode)
	case "alternate":
		for i := 0; i < 2; i++ {
			pipe := make(chan int)
			start(1, func() { alternate(pipe, true) })
			start(1, func() { alternate(pipe, false) })
		}
	default:
		count, _ := strconv.Atoi(os.Args[1])
		start(count, serve)
	}
	started.Wait()
	input := bufio.NewScanner(os.Stdin)
	for fmt.Println("ready"); input.Scan(); fmt.Println("ready") {
		text := make([]byte, 1<<20)
		os.WriteFile("truth.txt", text[:runtime.Stack(text, true)], 0o600)
	}
}
