// One goroutine waits in C, one waits in Go that C has called, and one computes in C.
package main

/*
#include <unistd.h>
void calledBack(void);
static volatile long sink;
static __attribute__((noinline)) void wait_in_c(void) { for (;;) pause(); }
static __attribute__((noinline)) void call_back(void) { calledBack(); sink++; }
static __attribute__((noinline)) void compute_in_c(void) { for (int i = 0; i < 1000000; i++) sink++; }
*/
import "C"

import (
	"os"
	"syscall"
	"time"
)

var entered = make(chan int)

//export calledBack
func calledBack() { entered <- 1; time.Sleep(time.Hour) }

//go:noinline
func waitInC() { entered <- 1; C.wait_in_c() }

//go:noinline
func callBack() { C.call_back() }

//go:noinline
func computeInC() { C.compute_in_c() }

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PTRACER, ^uintptr(0), 0)
	go waitInC()
	go callBack()
	<-entered
	<-entered
	os.Stdout.WriteString("ready\n")
	for {
		computeInC()
	}
}
