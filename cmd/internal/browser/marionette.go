package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

const marionetteTimeout = time.Minute

// runPrivileged starts Firefox unseen, has it run a script with the browser's
// own rights over its Marionette protocol, and waits until it has quit.
func runPrivileged(ctx context.Context, program Program, profile string, args []string, script string, scriptArgs ...any) error {
	firefox, err := program.start(profile, slices.Concat(args, []string{"--headless", "--marionette", "--remote-allow-system-access"}), true)
	if err != nil {
		return err
	}
	defer firefox.stop()
	ctx, cancel := context.WithTimeout(ctx, marionetteTimeout)
	defer cancel()
	port, err := firefox.awaitFile(ctx, filepath.Join(profile, "MarionetteActivePort"), regexp.MustCompile(`\d+`))
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	replies := bufio.NewReader(conn)
	if _, err := readPacket(replies); err != nil { // the greeting
		return err
	}
	type object = map[string]any
	for id, command := range [][2]any{
		{"WebDriver:NewSession", object{}},
		{"Marionette:SetContext", object{"value": "chrome"}},
		{"WebDriver:ExecuteScript", object{"script": script, "args": scriptArgs}},
		{"Marionette:Quit", object{"flags": []string{"eForceQuit"}}},
	} {
		if err := call(conn, replies, []any{0, id, command[0], command[1]}); err != nil {
			return fmt.Errorf("%s: %w", command[0], err)
		}
	}
	select {
	case <-firefox.Exited():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func call(conn io.Writer, replies *bufio.Reader, command []any) error {
	packet, err := json.Marshal(command)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(conn, "%d:%s", len(packet), packet); err != nil {
		return err
	}
	if packet, err = readPacket(replies); err != nil {
		return err
	}
	var failure *struct{ Message string }
	if err := json.Unmarshal(packet, &[]any{new(int), new(int), &failure}); err != nil || failure == nil {
		return err
	}
	return errors.New(failure.Message)
}

func readPacket(r *bufio.Reader) ([]byte, error) {
	var size int64
	if _, err := fmt.Fscanf(r, "%d:", &size); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, size))
}
