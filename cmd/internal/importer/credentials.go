package importer

import (
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

const maskMode = "mask"

var getVariableNameRegexp = textutil.LazyRegexp(`^[A-Za-z_]\w*$`)

func (c *converter) convertCredentials(credentials object, baseDir string) {
	for _, item := range c.decodeList(credentials.takeMember("files")) {
		file := c.decodeObject(item)
		pathNode := file.takeMember("path")
		if c.decodeString(file.takeMember("mode")) == maskMode {
			c.addNote(Stricter, pathNode.describe(), "denied instead of masked")
		}
		c.collectPath(newPathRule(pathNode, denyAll, c.decodeString(pathNode), baseDir))
	}
	for _, item := range c.decodeList(credentials.takeMember("envVars")) {
		c.convertVariable(c.decodeObject(item))
	}
	c.noteRemainingMembers(credentials)
}

// convertVariable binds a masked variable to its hosts. Any other variable gets an empty value.
func (c *converter) convertVariable(variable object) {
	name := textutil.TrimInvisible(c.decodeString(variable.takeMember("name")))
	rule := variable.key + " " + name
	if !getVariableNameRegexp().MatchString(name) {
		c.addNote(Wider, rule, "expected the name of a variable")
		return
	}
	isMasked := c.decodeString(variable.takeMember("mode")) == maskMode
	hosts := c.decodeList(variable.takeMember("injectHosts"))
	isBound := false
	switch {
	case !isMasked:
	case variable.has("extract") || variable.has("decode"):
		c.addNote(Stricter, rule, "withheld, because sluice masks only a whole value")
	case len(hosts) == 0:
		c.addNote(Stricter, rule, "withheld, because sluice gives a credential only to the hosts in its injectHosts")
	default:
		for _, host := range hosts {
			binding := name + "=" + textutil.TrimInvisible(c.decodeString(host))
			if _, _, err := credential.ParseBinding(binding); err != nil {
				c.addNote(Dropped, host.describe(), err.Error())
				continue
			}
			c.addItem(settings.Secrets, binding)
			isBound = true
		}
	}
	if !isBound {
		c.withholdVariable(rule, name)
	}
}

// withholdVariable gives name an empty value, because sluice removes only the variables that look like credentials.
func (c *converter) withholdVariable(rule, name string) {
	for _, key := range []settings.Key{settings.Secrets, settings.PassEnv} {
		for _, entry := range c.merged.List(key) {
			if entry.VariableName() == name && entry.Text != name+"=" {
				c.addNote(Wider, rule, key.ShortName()+" grants it in "+entry.Source.Position())
				return
			}
		}
	}
	c.addItem(settings.PassEnv, name+"=")
}
