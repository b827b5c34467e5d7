// Works under labels and fights over a mutex. It prints the address at which it serves its profiles,
// and ends with its standard input.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var lock sync.Mutex
var sink uint64

// Too large to be inlined without a profile.
func mix(x uint64) uint64 {
	for i := 0; i < 50; i++ {
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>29) * 0x94d049bb133111eb
		x = (x ^ x>>32) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>28) * 0x94d049bb133111eb
		x = (x ^ x>>26) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>25) * 0x94d049bb133111eb
		x = (x ^ x>>24) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>23) * 0x94d049bb133111eb
	}
	return x
}

func work(context.Context) {
	for {
		lock.Lock()
		for i := 0; i < 10000; i++ {
			sink = mix(sink + 1)
		}
		time.Sleep(time.Millisecond)
		lock.Unlock()
	}
}

func main() {
	runtime.SetMutexProfileFraction(1)
	for _, route := range []string{"/cart", "/search"} {
		go pprof.Do(context.Background(), pprof.Labels("route", route), work)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	go http.Serve(listener, nil)
	io.Copy(io.Discard, os.Stdin)
}
