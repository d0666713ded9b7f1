package agentinstall

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/shellclient"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

const maxHookInputBytes = 16 << 20

// toolInput is the arguments of a shell tool. All but the command are passed back unchanged.
type toolInput map[string]json.RawMessage

const commandKey = "command"

// hookInput has the members of all agents' payloads. It omits "cwd", which Codex sets to the directory that the model
// has chosen for the command.
type hookInput struct {
	ToolInput toolInput       `json:"tool_input"`
	ToolArgs  json.RawMessage `json:"toolArgs"`
}

// AnswerHook reads the payload of the agent's hook, and writes the reply that wraps its command.
// After an error, the caller must make the agent refuse the command.
func (i *Installer) AnswerHook(input io.Reader, output io.Writer) error {
	var payload hookInput
	if err := json.NewDecoder(io.LimitReader(input, maxHookInputBytes)).Decode(&payload); err != nil {
		return fmt.Errorf("read the hook's input: %w", err)
	}
	arguments, err := payload.getArguments()
	var text string
	if err == nil {
		err = json.Unmarshal(arguments[commandKey], &text)
	}
	if err != nil {
		return fmt.Errorf("the hook's input lacks a command: %w", err)
	}
	wrapped, err := i.wrapCommand(i.host.Dir, text) // each agent starts its hooks in the directory of its session
	if err != nil {
		return err
	}
	arguments[commandKey], _ = json.Marshal(wrapped) // a string cannot fail
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(output, hookReplies[i.Profile.Install.Hook]+"\n", encoded)
	return err
}

// hookReplies are the formats of the replies, which take the changed arguments.
var hookReplies = map[agent.HookFormat]string{
	// Codex ignores updatedInput without "allow", and still applies its rules after it.
	agent.CodexHook: `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow",` +
		`"updatedInput":%s}}`,
	agent.GeminiHook:  `{"hookSpecificOutput":{"hookEventName":"BeforeTool","tool_input":%s}}`,
	agent.CopilotHook: `{"modifiedArgs":%s}`,
}

func (p *hookInput) getArguments() (arguments toolInput, _ error) {
	if p.ToolArgs == nil {
		return p.ToolInput, nil
	}
	var text string
	if json.Unmarshal(p.ToolArgs, &text) == nil { // some versions of Copilot encode the object again
		p.ToolArgs = json.RawMessage(text)
	}
	err := json.Unmarshal(p.ToolArgs, &arguments)
	return arguments, err
}

// wrapCommand always wraps text, also if it looks wrapped: a model can copy the wrapper from its history.
func (i *Installer) wrapCommand(projectDir, text string) (string, error) {
	if strings.ContainsRune(text, 0) {
		return "", errors.New("the command contains a NUL byte")
	}
	err := i.Profile.HookMarker(i.host, shellclient.NewTarget("", pathutil.Resolve(projectDir).Path).Dir).Set()
	calls := listCalls(text)
	program := i.shellProgram
	switch i.Profile.Install.Hook {
	case agent.CodexHook:
		program = i.getLinkPath()
		var ruleErr error
		calls, ruleErr = i.selectRestrictedCalls(projectDir, calls)
		err = errors.Join(err, ruleErr)
	case agent.GeminiHook:
	case agent.CopilotHook: // it refuses a path outside the project
		program = filepath.Base(i.shellProgram)
		if found, _ := exec.LookPath(program); pathutil.Resolve(found).Path != pathutil.Resolve(i.shellProgram).Path {
			return "", fmt.Errorf("the first %s on PATH must be %s", program, i.shellProgram)
		}
	default:
		return "", fmt.Errorf("the profile %s has no hook", i.Profile.Name)
	}
	wrapper := textutil.QuoteWords(program, "--agent", i.Profile.Name, "--project", projectDir, shellclient.EscapedOption)
	// The agent matches the user's rules against the result. So each of the model's commands follows, where the rules
	// find it and where the shell, which exec has replaced, never gets to it.
	lines := []string{"exec " + wrapper + " " + quoteInert(text)}
	for _, call := range calls {
		lines = append(lines, formatCall(call))
	}
	return strings.Join(lines, "\n"), err
}

// quoteInert returns a word that no shell expands.
func quoteInert(text string) string { return "'" + shellclient.Escape(text) + "'" }

func formatCall(call []string) string {
	if operator := call[0]; strings.ContainsAny(operator[:1], "<>&") {
		return "true " + operator + " " + quoteInert(call[1])
	}
	words := slices.Clone(call)
	for index, word := range words {
		if textutil.QuoteWords(word) != word {
			words[index] = quoteInert(word)
		}
	}
	return strings.Join(words, " ")
}

// redirections are the operators that listCalls keeps.
var redirections = []string{">", ">>", "<", "&>"}

// listCalls returns the simple commands and redirections in text.
func listCalls(text string) (calls [][]string) {
	for _, call := range (policy.Command{Args: launcher.ShellArgs(text)}).Calls()[1:] {
		switch {
		case call[0] == "": // no rule may allow it by its absence
			calls = append(calls, []string{"unknown-program"})
		case !strings.ContainsAny(call[0][:1], "<>&") || (slices.Contains(redirections, call[0]) && len(call) == 2):
			calls = append(calls, call)
		}
	}
	return calls
}
