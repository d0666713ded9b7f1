package main

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

const variableRecordVersion = 1

// variableRecord names the variables that the user has given to a session from this machine. It has no value.
type variableRecord struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

func (t *target) getVariableRecordPath(sessionID string) string {
	return filepath.Join(t.policy.Host.StateDir(), "cloud", "variables", textutil.Digest([]byte(sessionID))+".json")
}

// connectWithCredentials also sends what args and the session's commands may use. This machine chooses the variables:
// a session cannot ask for one.
func (t *target) connectWithCredentials(ctx context.Context, args []string) (*client.Client, error) {
	conn, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	credentials := cloud.Credentials{Variables: t.collectVariables(conn.Status.ID, args)}
	if !t.isLocal() && !conn.Status.HasGitCredentials { // a local session asks the user's helpers itself
		t.addHelperCredentials(ctx, &credentials)
	}
	if len(credentials.Variables) == 0 && len(credentials.Git) == 0 {
		return conn, nil
	}
	if err := conn.SendCredentials(credentials); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (t *target) collectVariables(sessionID string, args []string) map[string]string {
	host := t.policy.Host
	var record variableRecord
	if data, err := os.ReadFile(t.getVariableRecordPath(sessionID)); err == nil {
		_ = json.Unmarshal(data, &record) // an invalid record names nothing
	}
	names := slices.Clone(record.Names)
	assigned := map[string]string{}
	configured := t.policy.Settings
	for _, entry := range slices.Concat(configured.List(settings.PassEnv), configured.List(settings.Secrets)) {
		name := entry.VariableName()
		names = append(names, name)
		if entry.Key == settings.PassEnv && name != entry.Text {
			assigned[name] = entry.Text[len(name)+1:]
		}
	}
	if name := cloud.FindAgentName(args); name != "" {
		if profile, err := agent.Load(host, name); err == nil { // otherwise the session reports the error
			names = slices.Concat(names, slices.Collect(maps.Keys(profile.Keys)), profile.Endpoints)
		}
	}
	// NAME=VALUE does not name this machine's variable NAME, which a later connection would otherwise send.
	names = slices.DeleteFunc(names, func(name string) bool {
		_, isAssigned := assigned[name]
		return isAssigned
	})
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if !slices.Equal(names, record.Names) {
		data, _ := json.Marshal(variableRecord{Version: variableRecordVersion, Names: names}) // strings cannot fail
		// Without it, a flag must be repeated after a resume.
		_ = pathutil.WriteFileAtomically(t.getVariableRecordPath(sessionID), data, 0o600, pathutil.KeepMode)
	}
	variables := map[string]string{}
	for _, name := range names {
		if value, isSet := host.LookupEnv(name); isSet {
			variables[name] = value
		}
	}
	maps.Copy(variables, assigned)
	return variables
}

// addHelperCredentials adds the logins of Git and gh that a command in the current project could use.
func (t *target) addHelperCredentials(ctx context.Context, credentials *cloud.Credentials) {
	resolved, err := t.policy.Resolve(policy.Command{Args: []string{"gh"}})
	if err != nil {
		return // outside a project there are none
	}
	credentials.Git = map[string]string{}
	for _, item := range resolved.Credentials {
		isGitHubToken := item.Source.Name == string(settings.AuthGH)
		for _, scope := range item.Scopes {
			host := scope.Origin()[len("https://"):]
			if (!item.GitOnly && !isGitHubToken) || scope.Purpose == credential.PurposeUnapproved ||
				credentials.Git[host] != "" {
				continue
			}
			secret, err := item.Fetch(ctx, scope)
			if err != nil || secret.Value == "" || secret.Scheme != "" {
				continue // the command fails as it does here
			}
			if isGitHubToken {
				credentials.Variables[cloud.GitHubTokenVariable] = secret.Value
				break
			}
			credentials.Git[host] = "username=" + secret.User + "\npassword=" + secret.Value + "\n"
		}
	}
}
