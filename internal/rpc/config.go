package rpc

// SecretValues returns those of c's values that come from a Secret. It does not copy them.
func (c *Config) SecretValues() (values [][]byte) {
	for _, name := range c.GetSecretEnv() {
		values = append(values, []byte(c.GetEnv()[name]))
	}
	for _, content := range c.GetSecretFiles() {
		values = append(values, content)
	}
	return values
}
