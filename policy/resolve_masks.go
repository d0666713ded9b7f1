package policy

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// maxMaskedFileBytes is the size limit of a masked file.
const maxMaskedFileBytes = 256 << 10

// applyMasks replaces the denial of each masked file with a read-only copy that has placeholder tokens.
// It must follow all other rules: until then the file is denied, so Git skips it and no default grant includes it.
// A file for which no copy can be made stays denied.
func (p *Policy) applyMasks(r *Resolved) error {
	ctx := r.ctx
	var maskedPaths, boundNames []string
	for _, denial := range listMaskDenials(ctx) {
		file, err := p.readMaskedFile(ctx, denial)
		if err != nil {
			ctx.AddWarning("%s is denied instead of masked: %v", ctx.Host.Abbreviate(denial.Path), err)
		}
		if file == nil {
			continue
		}
		grant := *denial
		grant.Level = pathrule.ReadOnly
		grant.Backing = pathrule.BackingGenerated
		grant.Conceals = true
		grant.Content, boundNames = p.bindMaskedSecrets(ctx, denial, file, boundNames)
		ctx.Paths.ReplaceRestriction(&grant)
		maskedPaths = append(maskedPaths, grant.Path)
	}
	r.git.PreventStaging(maskedPaths)
	return p.reportUnsetSecrets(ctx, boundNames)
}

// listMaskDenials returns the denials from maskedPaths, sorted by path.
func listMaskDenials(ctx *resolution.Context) []*pathrule.Rule {
	var paths []string
	for path, restriction := range ctx.Paths.Restrictions() {
		if restriction.Masked {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	denials := make([]*pathrule.Rule, len(paths))
	for index, path := range paths {
		denials[index] = ctx.Paths.GetRestriction(path)
	}
	return denials
}

// readMaskedFile parses the file of denial. It returns nil and no error if the file is missing,
// or if the command could not read the host's file without the mask either.
func (p *Policy) readMaskedFile(ctx *resolution.Context, denial *pathrule.Rule) (*redact.Dotenv, error) {
	_, grant, _ := ctx.Paths.Lookup(denial.Path)
	_, _, parentRestriction := ctx.Paths.Lookup(filepath.Dir(denial.Path))
	isGranted := grant != nil && grant.Level != pathrule.Denied && grant.Backing == pathrule.BackingHost
	isInDeniedDir := parentRestriction != nil && parentRestriction.Level == pathrule.Denied
	if !isGranted || isInDeniedDir || !ctx.Exists(denial.Path) {
		return nil, nil
	}
	if !ctx.Host.HasMounts() {
		return nil, errors.New("this system cannot mount a copy")
	}
	if source := denial.Source; source.Origin == settings.FromProject {
		isTrusted := p.Project.Trusted && source.Name == p.Source(ProjectScope).Name
		if !isTrusted && !pathutil.Within(denial.Path, filepath.Dir(source.Name)) {
			return nil, errors.New("an untrusted settings file can mask only the files of its project")
		}
	}
	content, err := pathutil.ReadWithoutSymlinks(denial.Path, maxMaskedFileBytes)
	if pathError, isPathError := errors.AsType[*fs.PathError](err); isPathError {
		return nil, pathError.Err
	} else if err != nil {
		return nil, err
	}
	return redact.ParseDotenv(string(content))
}

// bindMaskedSecrets returns the masked text of file, and adds a credential for each variable that credentials.envVars
// names. It appends those names to boundNames. The hosts come only from the settings, never from the file.
func (p *Policy) bindMaskedSecrets(
	ctx *resolution.Context, denial *pathrule.Rule, file *redact.Dotenv, boundNames []string,
) (string, []string) {
	var options redact.DotenvOptions
	for _, binding := range p.values.secrets {
		options.SecretNames = append(options.SecretNames, binding.variable)
	}
	isBound := map[string]bool{}
	options.NewPlaceholder = func(name, secret string) string {
		// The token depends on the path, so that a command cannot confirm a guess by writing it to another masked file.
		placeholder := credential.NewPlaceholder(denial.Path, name, secret)
		if isBound[placeholder] {
			return placeholder
		}
		isBound[placeholder] = true
		ctx.Credentials.SecretValues = append(ctx.Credentials.SecretValues, secret)
		for _, binding := range p.values.secrets {
			if binding.variable == name {
				label := name + " in " + ctx.Host.Abbreviate(denial.Path)
				ctx.Credentials.Bind(label, binding.source, secret, binding.scopes...).Placeholder = placeholder
				boundNames = append(boundNames, name)
			}
		}
		return placeholder
	}
	text := file.Mask(options)
	return text, boundNames
}
