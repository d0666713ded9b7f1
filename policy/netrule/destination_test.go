package netrule

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

func TestCanonicalizeHost(t *testing.T) {
	for host, expected := range map[string]string{
		"Example.TEST.": "example.test", "bücher.test": "xn--bcher-kva.test", "ｅｘａｍｐｌｅ。test": "example.test",
		"_srv.r3---x.test": "_srv.r3---x.test", "１２７.0.0.1": "127.0.0.1", "1.2.3.4.": "1.2.3.4",
		"::FFFF:1.2.3.4": "1.2.3.4", "0.0.0.0": "127.0.0.1",
	} {
		if dst, err := NewDestination(TCP, host, 1); err != nil || dst.Host() != expected {
			t.Errorf("%q: host %q, error %v, expected %q", host, dst.Host(), err, expected)
		}
	}
	for _, host := range []string{
		"2130706433", "0x7f.1", "0177.0.0.1", "127.1", "a.0x7f", "a..test", "", "a\x00.test", "a b.test",
		"a.test\r\n", "fe80::1%eth0", "a%2e.test", "a@b.test", "\xff.test", strings.Repeat("a.", 127) + "test",
	} {
		if dst, err := NewDestination(TCP, host, 1); err == nil {
			t.Errorf("%q: host %q, expected an error", host, dst.Host())
		}
	}
}

func TestClassify(t *testing.T) {
	rules := compileRules(t, "")
	for expected, addrs := range map[Class]string{
		ClassInternet: `203.0.113.10 8.8.8.8 100.128.0.1 172.32.0.1 2001:db8::1 2606:4700::1 64:ff9b::808:808
			2002:808:808::1 ::ffff:8.8.8.8`,
		ClassLocal: `10.0.0.1 100.64.0.1 169.254.1.1 172.31.0.1 192.168.9.9 0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255
			198.18.0.1 fe80::1 fd12::1 ff02::1 fec0::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1
			2002:7f00:1:: 2001::1 2001:db8:77::9`,
		ClassLoopback: "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1",
		ClassMetadata: "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fd00:ec2::254 168.63.129.16 100.100.100.200",
	} {
		for _, addr := range strings.Fields(addrs) {
			if actual := rules.Classify(Destination{Addr: netip.MustParseAddr(addr)}); actual != expected {
				t.Errorf("%s is %s, expected %s", addr, actual, expected)
			}
		}
	}
	if actual := rules.Classify(newTCPDestination(t, "vpn.test:1", "198.18.0.1")); actual != ClassInternet {
		t.Errorf("a resolved address in FakeIPRange is %s, expected %s", actual, ClassInternet)
	}
}

func TestInvalidHostRuleIsRejected(t *testing.T) {
	for text, expectedValid := range map[string]bool{
		"*": true, "*.a.test:443": true, "::ffff:10.0.0.0/104": true, " a.test\u200b": true,
		"https://a.test": false, "a.test:0": false, "10.0.0.0/33": false, "*.10.0.0.1": false, "a.*.test": false,
	} {
		for _, key := range []settings.Key{settings.AllowedHosts, settings.AllowedLocalHosts, settings.BlockedHosts} {
			entry := settings.Entry{Key: key, Text: text}
			_, err := New(newConfig([]settings.Entry{entry}))
			if (err == nil) != expectedValid || (CheckHostEntry(entry) == nil) != expectedValid {
				t.Errorf("%q in %s: error %v, expected valid = %t", text, key, err, expectedValid)
			}
		}
	}
}

func FuzzHostRule(f *testing.F) {
	for _, seed := range []string{"a.test", "*.a.test:1", "[::1]:2", "10.0.0.0/8", "bücher.test."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = parseHostRule(settings.Entry{Text: text}) // must not panic
		expected, err := NewDestination(TCP, text, 1)
		if err != nil {
			return
		}
		if actual, err := ParseDestination(TCP, expected.String()); err != nil || actual != expected {
			t.Errorf("%q: reparsed %+v, error %v, expected %+v", text, actual, err, expected)
		}
	})
}
