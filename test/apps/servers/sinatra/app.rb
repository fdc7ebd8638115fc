require "sinatra"

post "/greet" do
  status 201
  "Hello, #{params[:name]}#{params[:mark]} #{request.env["HTTP_X_FORWARDED_PREFIX"]}"
end

get "/old" do
  redirect "/greet"
end
