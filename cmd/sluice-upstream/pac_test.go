package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestScripts(t *testing.T) {
	for body, expected := range map[string]string{
		`return [isPlainHostName(host), dnsDomainIs(host, ".Example.test"), localHostOrDomainIs("web", host), dnsDomainLevels(host)]`:        "false,true,true,2",
		`return [shExpMatch(url, "https://*.example.tes?/*"), shExpMatch(host, "web.example"), shExpMatch("webxexample.test", host)]`:        "true,false,false",
		`return [isInNet("200.1.2.3", "200.1.0.0", "255.255.0.0"), isInNet("200.2.2.3", "200.1.0.0", "255.255.0.0"), isInNet(null, "", "")]`: "true,false,false",
		// The clock says Tuesday, 5 January 2027, 19:30.
		`return [weekdayRange("MON", "FRI", "GMT"), weekdayRange("FRI", "MON", "GMT"), weekdayRange("TUE", "GMT")]`:                         "true,false,true",
		`return [timeRange(19, "GMT"), timeRange(8, 17, "GMT"), timeRange(19, 0, 19, 29, "GMT"), timeRange(19, 0, 6, 0, "GMT")]`:            "true,false,false,true",
		`return [dateRange(5, "JAN", "GMT"), dateRange("NOV", "FEB", "GMT"), dateRange(6, "JAN", 9, "MAR", "GMT"), dateRange(2027, "GMT")]`: "true,true,false,true",
		`return [isInNetEx("fd00::1", "fd00::/8"), isInNetEx("10.0.0.1", "fd00::/8")]`:                                                      "true,false",
		`return [dnsResolveEx("::1"), sortIpAddressList("10.0.0.2;::1;10.0.0.1")]`:                                                          "::1,::1;10.0.0.1;10.0.0.2",
		`return sortIpAddressList("2001:DB8::1; 10.0.0.1; fe80::5efe:10.0.0.1")`:                                                            "fe80::5efe:10.0.0.1;2001:DB8::1;10.0.0.1",

		`return [sortIpAddressList("::1;x") === "", getClientVersion()]`:            "true,1.0",
		`return [isInNetEx("::1;10.0.0.1", "10.0.0.0/8"), isInNetEx(null, "::/0")]`: "true,false",
		`return [isInNetEx("10.0.0.1", "10.0.0.1"), isResolvableEx("::1")]`:         "false,true",

		`return null`:              "DIRECT",
		"return '\x92'":            "\u2019",
		`for (;;);`:                "past the limit",
		`return FindProxyForURL()`: "FindProxyForURL",
		`return (`:                 "SyntaxError",
	} {
		path := filepath.Join(t.TempDir(), "proxy.pac")
		if err := os.WriteFile(path, []byte("\ufefffunction FindProxyForURL(url, host) {\r\n"+body+"}"), 0o644); err != nil {
			t.Fatal(err)
		}
		got := ""
		s, err := loadScript(path, nil)
		if err == nil {
			s.vm.SetTimeSource(func() time.Time { return time.Date(2027, 1, 5, 19, 30, 0, 0, time.UTC) })
			got, err = s.findProxy("https://web.example.test/")
		}
		if got != expected && (err == nil || !strings.Contains(err.Error(), expected)) {
			t.Errorf("%s: %q, %v", body, got, err)
		}
	}
}
