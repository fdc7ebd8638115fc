<?php
require "greeting.php";

http_response_code(201);
echo greeting($_POST['name']) . "{$_GET['mark']} {$_SERVER['SCRIPT_NAME']}";
