package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// node is a JSON value of the source. A struct would not do, because encoding/json ignores the case of its keys.
type node struct {
	// key is the dotted path of the value, or of the list that contains it.
	key  string
	text json.RawMessage
}

func (n node) isAbsent() bool { return n.text == nil || string(n.text) == "null" }

func (n node) isObject() bool { return bytes.HasPrefix(n.text, []byte("{")) }

// describe returns the key and the value, on one line.
func (n node) describe() string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, n.text) // the file has been parsed
	return n.key + " " + compact.String()
}

// object is a JSON object whose members are removed as they are converted.
type object struct {
	key     string
	members map[string]json.RawMessage
}

func (o object) has(name string) bool { return !node{text: o.members[name]}.isAbsent() }

// takeMember removes and returns the member name.
func (o object) takeMember(name string) node {
	member := node{key: strings.TrimPrefix(o.key+"."+name, "."), text: o.members[name]}
	delete(o.members, name)
	return member
}

// decodeValue returns the zero value if n is absent or has another type. The latter fails the conversion.
func decodeValue[T any](c *converter, n node, expected string) (value T) {
	if !n.isAbsent() && json.Unmarshal(n.text, &value) != nil && c.err == nil {
		c.err = fmt.Errorf("%sexpected %s", strings.TrimPrefix(n.key+": ", ": "), expected)
	}
	return value
}

func (c *converter) decodeObject(n node) object {
	return object{key: n.key, members: decodeValue[map[string]json.RawMessage](c, n, "an object")}
}

func (c *converter) decodeString(n node) string { return decodeValue[string](c, n, "a string") }

func (c *converter) decodeList(n node) []node {
	var items []node
	for _, text := range decodeValue[[]json.RawMessage](c, n, "a list") {
		items = append(items, node{key: n.key, text: text})
	}
	return items
}

// decodeStrings accepts one string or a list of them.
func (c *converter) decodeStrings(n node) []string {
	if bytes.HasPrefix(n.text, []byte("[")) {
		return decodeValue[[]string](c, n, "a list of strings")
	}
	return []string{c.decodeString(n)}
}

// harmlessKeys only grant something or tune the other product. Any other key may be a restriction.
var harmlessKeys = strings.Fields(`$schema allow allowAllUnixSockets allowAppleEvents allowGitConfig allowLocalBinding
	allowMachLookup allowPlaintextInject allowPty allowUnixSockets autoAllowBashIfSandboxed awsPairs bwrapPath
	caCertPath caKeyPath default deniedDomainReasons disabled enableWeakerNestedSandbox enableWeakerNetworkIsolation
	excludeDomains excludedCommands git ignoreViolations javaAgentJarPath mandatoryDenySearchDepth ripgrep seccomp
	socatPath strictAllowlist windows`)

// noteRemainingMembers lists the members of o that were not converted. It omits their values, which may be secrets.
func (c *converter) noteRemainingMembers(o object) {
	for _, name := range slices.Sorted(maps.Keys(o.members)) {
		effect := Wider
		if slices.Contains(harmlessKeys, name) {
			effect = Dropped
		}
		c.addNote(effect, o.takeMember(name).key, "not converted")
	}
}
