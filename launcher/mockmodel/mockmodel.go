// Package mockmodel is an HTTP server that answers a coding agent in place of a language model. It calls a fixed list
// of tools, one for each turn, and records what the agent returns. It speaks Anthropic's Messages, OpenAI's Responses
// and Chat Completions, and Google's generateContent.
//
// It is not a supported API.
package mockmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// FinalMessage is the text of every turn that calls no tool.
const FinalMessage = "The mock model has finished."

// maxRequestBytes is far above a conversation of a few turns.
const maxRequestBytes = 32 << 20

// Call is one use of a tool.
type Call struct {
	// Command is text for the agent's shell tool. It is ignored if Tool is set.
	Command string `json:"command"`
	// Tool is called with Arguments.
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

// Server implements [http.Handler].
type Server struct {
	calls []Call

	mu      sync.Mutex
	results []string
}

// New returns a server that makes calls in order.
func New(calls ...Call) *Server { return &Server{calls: calls} }

// Results returns the output that the agent has sent for each call so far.
func (s *Server) Results() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.results)
}

// conversation is what the server needs from a request.
type conversation struct {
	tools   []string
	results []string
}

// turn is the server's answer. Without a tool, it is FinalMessage.
type turn struct {
	id        string
	tool      string
	arguments json.RawMessage
}

// protocol is one vendor's API.
type protocol struct {
	pathSuffix string
	parse      func(body []byte) (conversation, error)
	write      func(w http.ResponseWriter, answer turn)
}

var protocols = []protocol{
	{"/messages", parseMessages, writeMessages},
	{"/responses", parseResponses, writeResponses},
	{"/chat/completions", parseChat, writeChat},
	{":streamGenerateContent", parseGemini, writeGemini},
}

func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	index := slices.IndexFunc(
		protocols,
		func(p protocol) bool { return strings.HasSuffix(request.URL.Path, p.pathSuffix) },
	)
	if index < 0 || request.Method != http.MethodPost {
		http.NotFound(w, request)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxRequestBytes))
	var parsed conversation
	if err == nil {
		parsed, err = protocols[index].parse(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	protocols[index].write(w, s.selectTurn(parsed))
}

// shellTools are the names of the agents' shell tools.
var shellTools = []string{"Bash", "bash", "shell", "exec_command", "run_shell_command"}

func (s *Server) selectTurn(parsed conversation) turn {
	answer := turn{id: fmt.Sprint("call_", len(parsed.results))}
	index := slices.IndexFunc(parsed.tools, func(name string) bool { return slices.Contains(shellTools, name) })
	if index < 0 { // a side request, such as one for a title
		return answer
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = parsed.results
	if len(parsed.results) >= len(s.calls) {
		return answer
	}
	call := s.calls[len(parsed.results)]
	answer.tool = call.Tool
	answer.arguments = call.Arguments
	if call.Tool == "" {
		answer.tool = parsed.tools[index]
		answer.arguments = encodeShellArguments(answer.tool, call.Command)
	}
	return answer
}

func encodeShellArguments(tool, command string) json.RawMessage {
	arguments := map[string]string{"command": command, "description": "Run a check"}
	if tool == "exec_command" {
		arguments = map[string]string{"cmd": command}
	}
	encoded, _ := json.Marshal(arguments) // strings cannot fail
	return encoded
}

// quote returns text as a JSON string.
func quote(text string) string {
	encoded, _ := json.Marshal(text) // a string cannot fail
	return string(encoded)
}

// writeEvent sends one server-sent event, whose data is JSON on one line.
func writeEvent(w io.Writer, name, data string) {
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(data, "\n", " "))
}

// content is a string, or a list of blocks that have text.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var blocks []struct{ Text string }
	if json.Unmarshal(data, &blocks) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, block := range blocks {
		*c += content(block.Text)
	}
	return nil
}
