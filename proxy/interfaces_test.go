package proxy_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

// BenchmarkSchemes records and replays small answers, one at a time. The time includes the client and the origin.
func BenchmarkSchemes(b *testing.B) {
	for _, scheme := range []string{"http", "https"} {
		g, recorded := newRig(b, echo), 0
		get := func(c client, i int) { c.expect(fmt.Sprint(scheme, "://site.test/", i), fmt.Sprint("/", i)) }
		g.record(func(c client) {
			b.Run(scheme+"/record", func(b *testing.B) {
				for ; b.Loop(); recorded++ {
					get(c, recorded)
				}
			})
		})
		if recorded == 0 { // -bench has left it out
			continue
		}
		g.replay(func(c client) {
			b.Run(scheme+"/replay", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					get(c, i%recorded)
				}
			})
		})
	}
}

// BenchmarkRange asks for 256 KB at the start and at the end of a file of 512 MB.
func BenchmarkRange(b *testing.B) {
	const size, piece = 512 << 20, 256 << 10
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{8}).Read(noise)
	for kind, content := range map[string][]byte{"video/mp4": noise, "text/csv": bytes.Repeat([]byte("12,34,5\n"), size/8)} {
		g := newRig(b, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", kind)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		})
		g.record(func(c client) {
			response := must(c.open("/file"))
			defer response.Body.Close()
			must(io.Copy(io.Discard, response.Body))
		})
		g.replay(func(c client) {
			for _, start := range []int{0, size - piece} {
				b.Run(fmt.Sprint(kind, "/from-", start>>20, "MB"), func(b *testing.B) {
					for b.Loop() {
						c.with(fmt.Sprintf("Range: bytes=%d-%d", start, start+piece-1)).expect("/file", string(content[start:start+piece]))
					}
				})
			}
		})
	}
}

// BenchmarkWebSocket has a conversation of so many messages, each of which is echoed.
func BenchmarkWebSocket(b *testing.B) {
	for _, messages := range []int{1000, 10_000} {
		g := newRig(b, func(w http.ResponseWriter, r *http.Request) {
			conn, _, _, err := ws.UpgradeHTTP(r, w)
			check(err)
			defer conn.Close()
			for {
				if text, err := wsutil.ReadClientText(conn); err != nil || wsutil.WriteServerText(conn, text) != nil {
					return
				}
			}
		})
		talk := func(mode string) func(client) {
			return func(c client) {
				b.Run(fmt.Sprint(messages, "/", mode), func(b *testing.B) {
					for b.Loop() {
						socket := c.openSocket("/live")
						for i := range messages {
							check(wsutil.WriteClientText(socket, fmt.Append(nil, i, strings.Repeat(".", 200))))
							must(wsutil.ReadServerText(socket))
						}
						check(socket.Close())
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*messages), "µs/echo")
				})
			}
		}
		if g.record(talk("record")); len(g.hits) > 0 { // or -bench has left it out
			g.replay(talk("replay"))
		}
	}
}
