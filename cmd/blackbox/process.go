package blackbox

// PID returns the process ID of the running server.
func (s *Server) PID() int { return s.process.Pid }
