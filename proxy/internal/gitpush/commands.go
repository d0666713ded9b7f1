package gitpush

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// Constants of gitprotocol-common(5).
const (
	lengthBytes    = 4
	maxPacketBytes = 65520
	flushPacket    = "0000"
)

// getCommandPattern matches "OLD-ID NEW-ID REF", with SHA-1 or SHA-256 ids.
var getCommandPattern = textutil.LazyRegexp(`^(?i:[0-9a-f]{40} [0-9a-f]{40}|[0-9a-f]{64} [0-9a-f]{64}) (.*)$`)

// commandList is the start of a request to git-receive-pack; see gitprotocol-pack(5).
type commandList struct {
	refs         []string
	capabilities []string
}

// readPacket returns the payload of the next pkt-line, or isFlush.
func readPacket(reader io.Reader) (payload string, isFlush bool, err error) {
	header := make([]byte, lengthBytes)
	if _, err := io.ReadFull(reader, header); err != nil {
		return "", false, err
	}
	length, err := strconv.ParseUint(string(header), 16, 16)
	if err == nil && length == 0 {
		return "", true, nil
	}
	if err != nil || length <= lengthBytes || length > maxPacketBytes {
		return "", false, fmt.Errorf("%q is not the length of a pkt-line", header)
	}
	data := make([]byte, length-lengthBytes)
	_, err = io.ReadFull(reader, data)
	return string(data), false, err
}

func formatPacket(payload string) string {
	return fmt.Sprintf("%04x%s", lengthBytes+len(payload), payload)
}

// readCommands reads up to the first flush packet. A line that it does not know is an error.
func readCommands(reader io.Reader) (*commandList, error) {
	list := new(commandList)
	for {
		payload, isFlush, err := readPacket(reader)
		if err != nil || isFlush {
			return list, err
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(payload, "\n"), "\x00")
		list.capabilities = append(list.capabilities, strings.Fields(capabilities)...)
		switch {
		case strings.HasPrefix(line, "shallow "):
		case line == "push-cert":
			err = list.readCertificate(reader)
		default:
			err = list.addCommand(line)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l *commandList) addCommand(line string) error {
	match := getCommandPattern().FindStringSubmatch(line)
	if match == nil {
		return errors.New("a line is not a reference update")
	}
	// A server could resolve any other name to a protected branch.
	ref := match[1]
	isIrregular := func(c rune) bool { return c <= ' ' || c == '\\' || c == 0x7f }
	hasEmptyComponent := slices.Contains(strings.Split(ref, "/"), "") || strings.Contains(ref, "/.")
	if !strings.HasPrefix(ref, "refs/") || hasEmptyComponent || strings.ContainsFunc(ref, isIrregular) {
		return fmt.Errorf("%.100q is not a full reference name", ref)
	}
	l.refs = append(l.refs, ref)
	return nil
}

// readCertificate adds the commands of a signed push. As Git does, it joins the packets before it finds the lines.
func (l *commandList) readCertificate(reader io.Reader) error {
	var certificate strings.Builder
	for {
		payload, isFlush, err := readPacket(reader)
		if err != nil {
			return err
		}
		if isFlush || strings.Contains(payload, "\x00") {
			return errors.New("the push certificate is malformed")
		}
		if payload == "push-cert-end\n" {
			break
		}
		certificate.WriteString(payload)
	}
	for line := range strings.SplitSeq(certificate.String(), "\n") {
		isHeader := strings.HasPrefix(line, "push-option ") || strings.HasPrefix(line, "pushee ")
		if getCommandPattern().MatchString(line) {
			if err := l.addCommand(line); err != nil {
				return err
			}
		} else if strings.Contains(line, "refs/") && !isHeader {
			return errors.New("the push certificate names a reference outside a command")
		}
	}
	if len(l.refs) == 0 {
		return errors.New("the push certificate has no command")
	}
	return nil
}

func (l *commandList) hasCapability(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(l.capabilities, name) })
}

// formatReport returns the reply that rejects every command with the text that getReason returns for its reference.
func (l *commandList) formatReport(getReason func(ref string) string) string {
	const (
		dataBand = "\x01"
		// maxBandBytes fits the older side-band capability too.
		maxBandBytes = 1000 - lengthBytes - len(dataBand)
	)
	var report strings.Builder
	report.WriteString(formatPacket("unpack ok\n"))
	for _, ref := range l.refs {
		line := "ng " + ref + " " + textutil.Printable(getReason(ref))
		report.WriteString(formatPacket(line[:min(len(line), maxPacketBytes-lengthBytes-1)] + "\n"))
	}
	report.WriteString(flushPacket)
	if !l.hasCapability("side-band-64k", "side-band") {
		return report.String()
	}
	var multiplexed strings.Builder
	for chunk := range slices.Chunk([]byte(report.String()), maxBandBytes) {
		multiplexed.WriteString(formatPacket(dataBand + string(chunk)))
	}
	return multiplexed.String() + flushPacket
}
