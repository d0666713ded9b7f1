package agent

import "encoding/json"

// Edit is one change that an install makes to a file of the agent's.
type Edit struct {
	// Files are the names that the file can have. The first that exists is changed, or else the first is created.
	Files []string `json:"files"`
	// Key is a JSON pointer. If it ends in "/-", Value is appended to that list.
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
	// Text is the content of a file that belongs to sluice alone. Such an edit has no Key.
	Text string `json:"text"`
}
