package settings

import "strings"

// Entry is one value of a setting, or one item of a list, with its source.
type Entry struct {
	Key    Key    `json:"key"`
	On     bool   `json:"on"`
	Text   string `json:"text,omitempty"`
	Source Source `json:"source"`
}

// VariableName returns NAME for an entry of the form NAME or NAME=VALUE.
func (e Entry) VariableName() string {
	name, _, _ := strings.Cut(e.Text, "=")
	return name
}

// IsStrict reports whether e is the value of a boolean or a choice that allows the least.
func (e Entry) IsStrict() bool {
	info, _ := e.Key.Info()
	if info.Type == TypeBool {
		return e.On != info.Permissive
	}
	return info.StrictChoice != "" && e.Text == info.StrictChoice
}

// IsGrant reports whether e can only allow more, so that omitting it cannot widen the policy.
func (e Entry) IsGrant() bool {
	info, _ := e.Key.Info()
	if info.Type == TypeBool {
		return e.On == info.Permissive
	}
	return info.Effect == EffectGrant
}

// redactSecret returns e with "..." in place of a value that may be a secret.
func (e Entry) redactSecret() Entry {
	switch {
	case e.Key == PassEnv && strings.Contains(e.Text, "="):
		e.Text = e.VariableName() + "=..."
	case e.Key == ProxyPassword && !strings.HasPrefix(e.Text, "$"):
		e.Text = "..."
	}
	return e
}
