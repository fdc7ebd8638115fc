<?php
http_response_code(201);
echo "Hello, {$_POST['name']}{$_GET['mark']} {$_SERVER['HTTP_X_FORWARDED_PREFIX']}";
