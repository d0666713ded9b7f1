package supervisor

import (
	"strings"

	"github.com/sluice/sluice/launcher"
)

// shellStatePath is in the project's private /tmp, which is on the session's storage.
const shellStatePath = "/tmp/.sluice-shell-state"

// saveStateScript runs at each prompt. It writes the working directory, and the variables that differ from those at the
// first prompt or that were restored. So a credential that sluice passed to the shell is not written.
const saveStateScript = `
if [[ ! ${sluice_initial[*]+set} ]]; then
	declare -A sluice_initial
	for sluice_name in $(compgen -e); do sluice_initial[$sluice_name]=${!sluice_name}; done
	for sluice_name in $SLUICE_RESTORED; do unset "sluice_initial[$sluice_name]"; done
fi
{
	printf '%s\0' "$PWD"
	for sluice_name in $(compgen -e); do
		[[ $sluice_name == @(PWD|OLDPWD|_) || ${sluice_initial[$sluice_name]-$'\1'} == "${!sluice_name}" ]] ||
			printf '%s=%s\0' "$sluice_name" "${!sluice_name}"
	done
} 2>/dev/null >|` + shellStatePath

// shellState is what the session's shell had at its last prompt. Commands can forge it, so it grants nothing.
type shellState struct {
	directory string
	variables []string
}

// readShellState returns the zero value if no shell has run.
func readShellState(session *launcher.Session) shellState {
	data, _ := session.ReadFile(shellStatePath)
	fields := strings.Split(string(data), "\x00")
	if len(fields) < 2 {
		return shellState{}
	}
	state := shellState{variables: fields[1 : len(fields)-1]}
	if info, err := session.Stat(fields[0]); err == nil && info.IsDir() {
		state.directory = fields[0]
	}
	return state
}

// listShellVariables returns the variables that make a new shell save its state, and mark its checkpoints.
func (state shellState) listShellVariables(sessionName, sluicePath string) []string {
	var names []string
	for _, pair := range state.variables {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	label := "(" + sessionName + ") "
	return []string{
		"SLUICE_RESTORED=" + strings.Join(names, " "),
		"SLUICE_EXECUTABLE=" + sluicePath,
		"PROMPT_COMMAND=" + saveStateScript + "\n" + `"$SLUICE_EXECUTABLE" checkpoint --quiet 2>/dev/null` + "\n" +
			`[[ $PS1 == *"` + label + `"* ]] || PS1="` + label + `$PS1"`,
	}
}
