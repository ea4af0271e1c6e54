// One goroutine that computes, while the runtime's other threads wait.
package main

import (
	"os"
	"syscall"
)

var sink int

//go:noinline
func inner() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

//go:noinline
func part() {
	os.Stdout.WriteString("ready\n")
	for {
		inner()
	}
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PTRACER, ^uintptr(0), 0)
	part()
}
