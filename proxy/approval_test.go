package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/egress"
)

func TestApprovedRequestsShareConnection(t *testing.T) {
	var acceptCount atomic.Int32
	origin := httptest.NewUnstartedServer(http.NotFoundHandler())
	origin.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			acceptCount.Add(1)
		}
	}
	origin.Start()
	defer origin.Close()
	rules := compileRules(t, policy.Options{AllowHosts: []string{"other.test"}})
	isApproved := true
	dialer := egress.New(t.Context(), egress.Config{
		Rules:    func() *netrule.RuleSet { return rules },
		Resolver: &testProxy{answers: map[string][]netip.Addr{"a.test": {publicAddr}}},
		Approve: func(context.Context, []Event) *netrule.RuleSet {
			if !isApproved {
				return nil
			}
			return compileRules(t, policy.Options{AllowHosts: []string{"a.test"}})
		},
		Dial: func(ctx context.Context, _ netip.AddrPort) (*net.TCPConn, error) {
			return egress.DialTCP(ctx, origin.Listener.Addr().(*net.TCPAddr).AddrPort())
		},
	})
	defer dialer.Close()
	client := http.Client{Transport: dialer}
	for range 10 {
		resp, err := client.Head("http://a.test/")
		requireNoError(t, err)
		resp.Body.Close()
	}
	if count := acceptCount.Load(); count != 1 {
		t.Errorf("the origin accepted %d connections, expected 1", count)
	}
	isApproved = false
	resp, err := client.Head("http://a.test/")
	if err == nil {
		resp.Body.Close()
	}
	if denial, ok := errors.AsType[*Error](err); !ok || !denial.Denied() {
		t.Errorf("error without approval = %v, expected a denial", err)
	}
}
