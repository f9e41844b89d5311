package cli

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/spf13/cobra"
)

// operating has the flags of a proxy that runs as a service.
type operating struct {
	balancers []string
	drain     duration
}

func (o *operating) addOperatorFlags(command *cobra.Command) {
	command.Flags().StringSliceVar(&o.balancers, "balancer", nil, "take clients' addresses by the PROXY protocol from `ADDRESS`, an IP address or a CIDR range")
	command.Flags().Var(&o.drain, "drain", "on SIGTERM, give the answers in progress `TIME` to finish")
}

func (o *operating) parseBalancers() (ranges []netip.Prefix, _ error) {
	for _, text := range o.balancers {
		text = strings.TrimSpace(text)
		if address, err := netip.ParseAddr(text); err == nil {
			text = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()).String()
		}
		parsed, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, usageProblem(fmt.Errorf("--balancer: %q is not an IP address or a range", text), "write it as 10.0.0.5 or 10.0.0.0/24")
		}
		ranges = append(ranges, parsed)
	}
	return ranges, nil
}

// watchTermination returns a function that tells, once, whether a SIGTERM has come. Ctrl-C means to stop now.
func watchTermination() (wasTerminated func() bool) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	return func() bool {
		signal.Stop(signals)
		return len(signals) > 0
	}
}

func (o *operating) drainProxy(t *terminal, p *proxy.Proxy) {
	if o.drain == 0 {
		return
	}
	t.say("Draining for up to %s.", time.Duration(o.drain))
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(o.drain))
	defer cancel()
	p.Drain(ctx)
}
