// Writes cpu.pprof and heap.pprof with Go's own profiler.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte
var sink int

//go:noinline
func spin() {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 300e6; syscall.Getrusage(0, &usage) {
		for i := 0; i < 1e6; i++ {
			sink += i
		}
	}
}

//go:noinline
func hoard() {
	for i := range kept {
		kept[i] = make([]byte, 1<<20)
	}
}

func main() {
	runtime.MemProfileRate = 1
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	spin()
	pprof.StopCPUProfile()
	kept = make([][]byte, 8)
	hoard()
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	pprof.WriteHeapProfile(heap)
}
