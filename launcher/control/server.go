package control

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/launcher/internal/usersocket"
)

var errPeerDenied = errors.New("a sandbox can be controlled only by its user, from outside any sandbox")

// Server serves the control socket of one sandbox.
type Server struct {
	handler  Handler
	listener *net.UnixListener
	path     string
}

// Listen creates the socket of handler's sandbox, and serves it until Close.
func Listen(stateDir string, handler Handler) (*Server, error) {
	directory := getSocketDir(stateDir)
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	// Between bind and listen a socket refuses connections, and a client would remove it as stale.
	id := handler.GetIdentity().ID
	temporaryName := id + ".new"
	listener, err := usersocket.Listen(directory, temporaryName)
	if err != nil {
		return nil, err
	}
	s := &Server{handler: handler, listener: listener, path: filepath.Join(directory, id+socketSuffix)}
	if err := os.Rename(filepath.Join(directory, temporaryName), s.path); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	go usersocket.Serve(listener, s.serveClient)
	go removeStaleSockets(stateDir)
	return s, nil
}

// Close removes the socket. It does not wait for the requests in progress.
func (s *Server) Close() {
	_ = os.Remove(s.path) // a client removes a socket that remains
	s.listener.Close()
}

func (s *Server) serveClient(conn *net.UnixConn) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), changeTimeout)
	defer cancel()
	_ = conn.SetDeadline(time.Now().Add(changeTimeout))
	var result reply
	err := errPeerDenied
	if usersocket.IsAuthorized(conn) {
		var message request
		if gob.NewDecoder(conn).Decode(&message) != nil {
			return // removeStaleSockets sends no request
		}
		result, err = dispatchRequest(ctx, s.handler, message)
	}
	result.setError(err)
	_ = gob.NewEncoder(conn).Encode(result) // the client may have disconnected
}
