package netrule

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Environment is the part of the host's environment that the upstream settings refer to.
type Environment interface {
	Getenv(name string) string
	// ExpandPath expands ~ and variables in text, and resolves a relative result against baseDir.
	ExpandPath(text, baseDir string) (string, error)
}

// Upstream is the route by which allowed connections leave the host. It grants nothing.
type Upstream struct {
	// Plain carries plain HTTP, and Tunnel everything else. With a PAC script neither is used.
	Plain, Tunnel Hop
	// PAC is the absolute path or the URL of a proxy auto-configuration script.
	PAC    string
	Source settings.Source
	// VariableError is the reason why Plain or Tunnel has [SchemeInvalid].
	VariableError error

	settingsLogin     Login
	environmentLogins map[Hop]Login
	fallbackHops      map[Hop]Hop // for a variable without a port
	noProxyVariable   string
	noProxy           string                           // the setting
	selectProxy       func(*url.URL) (*url.URL, error) // returns nil for a host in noProxy
}

// NewUpstream returns the upstream proxy that values or the proxy variables of env select, or nil if there is none.
// An invalid setting is a [settings.Error]. An invalid variable fails only the connections that would use it.
func NewUpstream(values *settings.Settings, env Environment, workingDir string) (*Upstream, error) {
	upstream := &Upstream{environmentLogins: map[Hop]Login{}, fallbackHops: map[Hop]Hop{}}
	proxyURL := values.Value(settings.ProxyURL)
	script := values.Value(settings.ProxyPAC)
	// If the settings name a proxy, the variables only supply its login, and an invalid one is ignored.
	variableErr := upstream.readProxyVariables(env)
	var err error
	switch {
	case script.Text != "" && proxyURL.Source.Origin != settings.FromFlag:
		clear(upstream.fallbackHops)
		upstream.Plain = Hop{}
		upstream.Tunnel = Hop{}
		upstream.Source = script.Source
		upstream.PAC, err = resolvePACLocation(script.Text, env, script.Source.BaseDir(workingDir))
	case proxyURL.Text != "":
		clear(upstream.fallbackHops)
		upstream.Tunnel, _, err = ParseHop(proxyURL.Text)
		upstream.Plain = upstream.Tunnel
		upstream.Source = proxyURL.Source
	case variableErr != nil:
		upstream.VariableError = variableErr
	case upstream.Source.Origin == "":
		return nil, nil
	}
	if err != nil {
		return nil, upstream.Source.Errorf("%w", err)
	}
	upstream.setExemptions(values, env)
	upstream.settingsLogin, err = readSettingsLogin(values, env)
	if err != nil {
		return nil, err
	}
	return upstream, nil
}

// curlProxyPort is the port that curl documents for an HTTP proxy without one. Some versions of curl, and most other
// clients, use port 80, which is therefore the fallback.
const curlProxyPort = 1080

// ListHops returns the hops to try in turn for hop, which is Plain or Tunnel.
func (u *Upstream) ListHops(hop Hop) []Hop {
	if fallback, hasFallback := u.fallbackHops[hop]; hasFallback {
		return []Hop{hop, fallback}
	}
	return []Hop{hop}
}

// readProxyVariables sets the hops and their logins from env. It returns the error of the first invalid variable.
func (u *Upstream) readProxyVariables(env Environment) error {
	var firstErr error
	readHop := func(specificName string) Hop {
		name, text := lookUpProxyVariable(env, specificName, "ALL_PROXY")
		if text == "" {
			return Hop{}
		}
		u.Source = settings.Source{Origin: settings.FromEnvironment, Name: name}
		hop, login, err := parseHop(text, curlProxyPort)
		if err != nil && firstErr == nil {
			firstErr = u.Source.Errorf("%w", err)
		}
		if err != nil {
			return Hop{Scheme: SchemeInvalid}
		}
		u.environmentLogins[hop] = cmp.Or(login, u.environmentLogins[hop])
		if fallback, _, _ := ParseHop(text); fallback != hop {
			u.fallbackHops[hop] = fallback
			u.environmentLogins[fallback] = cmp.Or(login, u.environmentLogins[fallback])
		}
		return hop
	}
	u.Plain = readHop("HTTP_PROXY")
	u.Tunnel = readHop("HTTPS_PROXY")
	return firstErr
}

// lookUpProxyVariable returns the first of upperCaseNames that is set, in lower or upper case.
func lookUpProxyVariable(env Environment, upperCaseNames ...string) (name, value string) {
	for _, upperCaseName := range upperCaseNames {
		for _, name := range []string{strings.ToLower(upperCaseName), upperCaseName} {
			if value := strings.TrimSpace(env.Getenv(name)); value != "" {
				return name, value
			}
		}
	}
	return "", ""
}

// setExemptions compiles noProxy. NO_PROXY cannot exempt a host from a managed proxy.
func (u *Upstream) setExemptions(values *settings.Settings, env Environment) {
	if u.Source.Origin != settings.FromManaged {
		_, u.noProxyVariable = lookUpProxyVariable(env, "NO_PROXY")
	}
	var patterns []string
	for _, entry := range values.List(settings.NoProxy) {
		patterns = append(patterns, entry.Text)
	}
	u.noProxy = strings.Join(patterns, ",")
	u.selectProxy = (&httpproxy.Config{HTTPProxy: "upstream", NoProxy: u.noProxy}).ProxyFunc()
}

func readSettingsLogin(values *settings.Settings, env Environment) (Login, error) {
	login := Login{User: values.Value(settings.ProxyUser).Text}
	password := values.Value(settings.ProxyPassword)
	variable := ParsePasswordVariable(password.Text)
	if variable == "" {
		return login, nil
	}
	login.Password = env.Getenv(variable)
	if login.Password == "" || login.User == "" {
		return Login{}, password.Source.Errorf(
			"%s needs %s, and $%s to be set", settings.ProxyPassword.ShortName(), settings.ProxyUser.ShortName(), variable,
		)
	}
	return login, nil
}

// Login returns the credentials for hop.
func (u *Upstream) Login(hop Hop) Login { return cmp.Or(u.settingsLogin, u.environmentLogins[hop]) }

// IsExempt reports whether noProxy or NO_PROXY selects the direct route for dst.
func (u *Upstream) IsExempt(dst Destination) bool {
	proxyURL, _ := u.selectProxy(&url.URL{Scheme: "http", Host: dst.String()}) // fails only under CGI
	return proxyURL == nil || matchNoProxy(u.noProxyVariable, dst)
}

// Equal reports whether u and other, which may be nil, have the same hops, logins and exemptions.
func (u *Upstream) Equal(other *Upstream) bool {
	if u == nil || other == nil {
		return u == other
	}
	sameRoute := u.Plain == other.Plain && u.Tunnel == other.Tunnel && u.PAC == other.PAC
	sameLogins := u.Login(u.Plain) == other.Login(u.Plain) && u.Login(u.Tunnel) == other.Login(u.Tunnel)
	sameExemptions := u.noProxy == other.noProxy && u.noProxyVariable == other.noProxyVariable
	return sameRoute && sameLogins && sameExemptions && maps.Equal(u.fallbackHops, other.fallbackHops)
}

func (u *Upstream) String() string {
	switch {
	case u.PAC != "":
		return "as " + u.PAC + " says"
	case u.Plain != u.Tunnel:
		return fmt.Sprintf("%s, and %s for plain HTTP", u.Tunnel, u.Plain)
	}
	return u.Tunnel.String()
}

func isHTTPURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

// resolvePACLocation returns text if it is an HTTP URL, and otherwise the absolute path that it names.
func resolvePACLocation(text string, env Environment, baseDir string) (string, error) {
	if isHTTPURL(text) {
		return text, nil
	}
	return env.ExpandPath(strings.TrimPrefix(text, "file://"), baseDir)
}

var variableReference = textutil.LazyRegexp(`^\$(?:(\w+)|\{(\w+)\})$`)

// ParsePasswordVariable returns NAME if text, a value of proxy.password, is $NAME or ${NAME}, and otherwise "".
func ParsePasswordVariable(text string) string {
	if text == "" || !variableReference().MatchString(text) {
		return ""
	}
	return strings.Trim(text, "${}")
}

// CheckProxyEntry returns an error if entry, of proxy.url, proxy.pac or proxy.password, is invalid.
func CheckProxyEntry(entry settings.Entry, env Environment, workingDir string) error {
	var err error
	switch {
	case entry.Text == "":
	case entry.Key == settings.ProxyPassword:
		// GitHub Copilot CLI writes ${secret:...} for a password in the credential store.
		if ParsePasswordVariable(entry.Text) == "" && !strings.HasPrefix(entry.Text, "${secret:") {
			err = errors.New("expected ${VAR}; or leave it out, and keep the password in the system's credential store")
		}
	case entry.Key == settings.ProxyPAC && !isHTTPURL(entry.Text):
		_, err = resolvePACLocation(entry.Text, env, workingDir)
	case strings.Contains(entry.Text, "@"):
		err = errors.New("a URL may not hold credentials; set proxy.username, and proxy.password to ${VAR}")
	case entry.Key == settings.ProxyURL:
		_, _, err = ParseHop(entry.Text)
	}
	return err
}
