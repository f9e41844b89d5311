package coalesce_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise-archive/reprise/proxy/coalesce"
)

func TestBytesArriveInOrderWithoutAClose(t *testing.T) {
	for seed := range byte(40) {
		source := rand.NewChaCha8([32]byte{seed})
		random, sent := rand.New(source), make([]byte, 1<<20)
		_, _ = source.Read(sent)
		near, far := net.Pipe()
		conn := &coalesce.Conn{Conn: near}
		if seed%2 == 0 {
			conn.Multiplex()
		}
		go func() {
			for rest := sent; len(rest) > 0; {
				size := min(len(rest), random.IntN(1<<random.IntN(20)))
				_, _ = conn.Write(rest[:size])
				rest = rest[size:]
			}
		}()
		got := make([]byte, len(sent))
		if _, err := io.ReadFull(far, got); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("seed %d: the bytes differ (%v)", seed, err)
		}
	}
}

func TestOnlyAPatientConnWaitsForAPeerThatPauses(t *testing.T) {
	for isPatient, want := range map[bool]string{true: "the end", false: ""} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			conn := &coalesce.Conn{Conn: near, IsPatient: isPatient}
			conn.Multiplex()
			_, _ = io.WriteString(conn, "the end")
			synctest.Wait()
			_ = conn.SetWriteDeadline(time.Now()) // as TLS does when it closes
			time.Sleep(time.Hour)
			go conn.Close()
			if got, _ := io.ReadAll(far); string(got) != want {
				t.Errorf("patient %t: got %q, want %q", isPatient, got, want)
			}
		})
	}
}

func TestAHeldWriteThatFailsIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		_ = far.Close()
		conn := &coalesce.Conn{Conn: near}
		conn.Multiplex()
		_, _ = io.WriteString(conn, "held")
		synctest.Wait()
		if _, err := io.WriteString(conn, "next"); err == nil {
			t.Error("no error")
		}
	})
}
