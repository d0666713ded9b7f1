package mockmodel

import (
	"encoding/json"
	"net/http"
)

func parseMessages(body []byte) (parsed conversation, _ error) {
	var request struct {
		Tools    []struct{ Name string }
		Messages []struct{ Content json.RawMessage }
	}
	err := json.Unmarshal(body, &request)
	for _, tool := range request.Tools {
		parsed.tools = append(parsed.tools, tool.Name)
	}
	for _, message := range request.Messages {
		var blocks []struct {
			Type    string
			Content content
		}
		_ = json.Unmarshal(message.Content, &blocks) // a plain string has no result
		for _, block := range blocks {
			if block.Type == "tool_result" {
				parsed.results = append(parsed.results, string(block.Content))
			}
		}
	}
	return parsed, err
}

func writeMessages(w http.ResponseWriter, answer turn) {
	block := `{"type":"text","text":""}`
	delta := `{"type":"text_delta","text":` + quote(FinalMessage) + `}`
	stopReason := "end_turn"
	if answer.tool != "" {
		block = `{"type":"tool_use","id":` + quote(answer.id) + `,"name":` + quote(answer.tool) + `,"input":{}}`
		delta = `{"type":"input_json_delta","partial_json":` + quote(string(answer.arguments)) + `}`
		stopReason = "tool_use"
	}
	send := func(name, members string) { writeEvent(w, name, `{"type":"`+name+`"`+members+`}`) }
	send("message_start", `,"message":{"id":`+quote("msg_"+answer.id)+`,"type":"message","role":"assistant",`+
		`"model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`)
	send("content_block_start", `,"index":0,"content_block":`+block)
	send("content_block_delta", `,"index":0,"delta":`+delta)
	send("content_block_stop", `,"index":0`)
	send("message_delta", `,"delta":{"stop_reason":"`+stopReason+`"},"usage":{"output_tokens":1}`)
	send("message_stop", "")
}
