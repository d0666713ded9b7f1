package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"
)

// kcmOpcode is an operation of the Kerberos cache manager protocol, which SSSD and Heimdal serve.
type kcmOpcode uint16

const (
	kcmGetPrincipal        kcmOpcode = 8
	kcmListCredentialUUIDs kcmOpcode = 9
	kcmGetCredentialByUUID kcmOpcode = 10
	kcmGetDefaultCache     kcmOpcode = 20
)

const (
	defaultKCMSocketPath = "/var/run/.heim_org.h5l.kcm-socket"
	kcmProtocolVersion   = "\x02\x00"
	kcmTimeout           = 5 * time.Second
	kcmUUIDLength        = 16
	kcmStatusLength      = 4
	maxKCMReplyBytes     = 10 << 20
)

// readKCMCache returns the cache KCM:name in the file format. An empty name selects the user's default cache.
func readKCMCache(socketPath, name string) ([]byte, error) {
	conn, err := net.DialTimeout("unix", socketPath, kcmTimeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(kcmTimeout)); err != nil {
		return nil, err
	}
	if name == "" {
		reply, err := callKCM(conn, kcmGetDefaultCache, "")
		if err != nil {
			return nil, err
		}
		name = strings.TrimSuffix(string(reply), "\x00")
	}
	principal, err := callKCM(conn, kcmGetPrincipal, name+"\x00")
	if err != nil {
		return nil, err
	}
	uuids, err := callKCM(conn, kcmListCredentialUUIDs, name+"\x00")
	if err != nil {
		return nil, err
	}
	data := append([]byte(cacheFileHeader), principal...)
	for uuid := range slices.Chunk(uuids, kcmUUIDLength) {
		credential, err := callKCM(conn, kcmGetCredentialByUUID, name+"\x00"+string(uuid))
		if err != nil {
			return nil, err
		}
		data = append(data, credential...)
	}
	return data, nil
}

// callKCM sends one request and returns the payload of its reply.
func callKCM(conn net.Conn, opcode kcmOpcode, arguments string) ([]byte, error) {
	request := append(binary.BigEndian.AppendUint16([]byte(kcmProtocolVersion), uint16(opcode)), arguments...)
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)); err != nil {
		return nil, err
	}
	var header struct {
		Length uint32
		Status int32
	}
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	if header.Status != 0 || header.Length < kcmStatusLength || header.Length > maxKCMReplyBytes {
		return nil, fmt.Errorf("KCM operation %d returned status %d and length %d", opcode, header.Status, header.Length)
	}
	reply := make([]byte, header.Length)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return nil, err
	}
	if status := int32(binary.BigEndian.Uint32(reply)); status != 0 {
		return nil, fmt.Errorf("KCM operation %d returned status %d", opcode, status)
	}
	return reply[kcmStatusLength:], nil
}
