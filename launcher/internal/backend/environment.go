package backend

import (
	"cmp"
	"maps"
	"net/url"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// Environment is a confined command's environment variables.
type Environment struct {
	// Variables has the form of [os.Environ].
	Variables []string
	// ReleaseCredentials removes the command's credentials from the proxy.
	ReleaseCredentials func()
}

// BuildEnvironment registers the command's credentials with server, which listens at proxyURL, and replaces
// spec.Files with a copy that has the CA bundle and spec.Tools.
// The proxy variables and extraVariables are set in upper and in lower case.
func BuildEnvironment(
	spec *Spec,
	server *proxy.Server,
	proxyURL url.URL,
	extraVariables map[string]string,
) (Environment, error) {
	server.AddGitServers(spec.Files.ListGitServers())
	grant, err := server.RegisterCredentials(spec.Files.Credentials)
	if err != nil {
		grant.Release()
		return Environment{}, err
	}
	password, _ := proxyURL.User.Password()
	gitProxyURL := proxyURL
	gitProxyURL.User = url.UserPassword(proxy.GitUser, cmp.Or(password, "-"))
	interception := policy.Interception{
		Authority: grant.CACertificate,
		GitOnly:   grant.GitOnly,
		GitProxy:  gitProxyURL.String(),
	}
	prepared, err := spec.Policy.PrepareLaunch(spec.Files, spec.Tools, interception)
	if err != nil {
		grant.Release()
		return Environment{}, err
	}
	spec.Files = prepared
	env := spec.Policy.BuildEnv(spec.Files)
	address := proxyURL.String()
	variables := map[string]string{"HTTP_PROXY": address, "HTTPS_PROXY": address, "ALL_PROXY": address}
	maps.Copy(variables, extraVariables)
	for name, value := range variables {
		env.Set(name, value)
		env.Set(strings.ToLower(name), value)
	}
	spec.Variables = env.List()
	return Environment{Variables: spec.Variables, ReleaseCredentials: grant.Release}, nil
}
