package egress

import "testing"

func TestNotLocal(t *testing.T) {
	for host, allowed := range map[string]bool{
		"10.0.0.1": true, "100.64.0.1": true, "203.0.113.1": true, "[fd12::1]": true, "[2001:db8::1]": true,

		"127.0.0.2": false, "[::1]": false, "[::ffff:127.0.0.1]": false, "0.0.0.0": false, "[::]": false, "224.0.0.1": false,
		"169.254.0.1": false, "[fe80::1%eth0]": false, "[64:ff9b::a9fe:1]": false, "[fd00:ec2::1%eth0]": false, "unresolved": false,
	} {
		if err := NotLocal("tcp", host+":4222", nil); (err == nil) != allowed {
			t.Errorf("%s: got %v, want allowed %t", host, err, allowed)
		}
	}
}
