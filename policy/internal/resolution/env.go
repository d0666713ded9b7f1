package resolution

// Env holds the changes to the host's environment variables, by name.
type Env struct {
	// Defaults apply if the host does not set the variable.
	Defaults map[string]string
	// Overrides replace the host's value.
	Overrides map[string]string
	// Placeholders are placeholder tokens. They apply even if passEnv names the variable.
	Placeholders map[string]string
	Caller       CallerEnv
}

// CallerEnv is the environment of a sandboxed caller: the one that sluice gave it, and the one that it asks for.
// The command gets the difference.
type CallerEnv struct{ Initial, Current []string }

func newEnv() Env {
	return Env{Defaults: map[string]string{}, Overrides: map[string]string{}, Placeholders: map[string]string{}}
}

// Set overrides the host's value of a variable.
func (e *Env) Set(name, value string) { e.Overrides[name] = value }

// Get returns the override for a variable, or "".
func (e *Env) Get(name string) string { return e.Overrides[name] }

// SetDefault sets the value of a variable that the host does not set.
func (e *Env) SetDefault(name, value string) { e.Defaults[name] = value }
