-- A Wireshark dissector for Wharf: docs/protocol.md and docs/queue-protocol.md, field by field.
-- docs/capture.md says how to load it. It is one file so that it can be copied anywhere.
--
-- luacheck: std lua52, read globals Proto ProtoField ProtoExpert Field DissectorTable
-- luacheck: read globals base bit expert ENC_UTF_8

local PORT = 7400

local wharf = Proto("wharf", "Wharf")
local interface_queue = Field.new("frame.interface_queue")

local function has(bits, mask)
	return bit.band(bits, mask) ~= 0
end

-- Names

local FRAMES, RAW, RAW_CHECKED = 0xd0, 0xde, 0xdf
local SIGNED, ENCRYPTED = 1, 2
local HEADER, CHECKSUM, TAG, SIGNATURES = 16, 4, 16, 40
local REQUIRED, FLOW = 0x80, 0x82

local PACKETS = {
	[0xd0] = "FRAMES", [0xd1] = "HELLO", [0xd2] = "CHALLENGE", [0xd3] = "CONFIRM",
	[0xd4] = "ACCEPT", [0xd5] = "CLOSE", [0xd6] = "RESET", [0xd7] = "INCOMPATIBLE",
	[0xd8] = "RETIRE", [0xd9] = "CHECK", [0xda] = "ECHO", [0xdb] = "TOO_LARGE",
	[0xdc] = "REFUSE", [RAW] = "RAW", [RAW_CHECKED] = "RAW_CHECKED",
}
local PARAMETERS = { [0x00] = "PADDING", [0x80] = "LIMITS", [0x81] = "NONCES" }
local FRAME_TYPES = {
	[0x00] = "PADDING", [0x80] = "PING", [0x81] = "ACK", [0x82] = "FLOW", [0x83] = "REQUEST",
	[0x84] = "MORE", [0x85] = "OUTCOME", [0x86] = "PULL", [0x87] = "DATA", [0x88] = "RELEASE",
	[0x89] = "RECALL", [0x8a] = "RETURN", [0x8b] = "DATAGRAM", [0x8c] = "HANG_UP",
	[0x8d] = "RAIL", [0x8e] = "LOAN", [0x8f] = "REPAY", [0x90] = "LEASE", [0x91] = "DONE",
}
local OPERATIONS = {
	"SEND", "WRITE", "READ", "ATOMIC", "NOP", "RESOLVE", "TOKEN", "CALL", "ACCEPT", "REJECT",
	"READY",
}
local RESULTS = {
	[0] = "OK", "DEFERRED", "FAILED", "UNSUPPORTED", "NO_ENDPOINT", "BAD_KEY", "BAD_TOKEN",
	"BAD_RIGHTS", "BAD_BOUNDS", "BAD_ALIGNMENT", "FAULT", "NOT_READY", "WRONG_KIND",
	"BAD_POLICY", "OVER_LIMIT",
}
local PROTECTIONS = { [0] = "NONE", "SIGNED", "ENCRYPTED" }
local REASONS = { "NEEDS_SIGNED", "NEEDS_ENCRYPTED", "KEY", "LIMIT" }
local SUBJECTS = { [0] = "MEMORY", "MESSAGE", "WRITE" }
local RAIL_STEPS = { [0] = "OFFER", "CLOSED", "JOIN", "QUIT", "USELESS" }
local PURPOSES = { [0] = "LOANS", "LEASES" }
local HANG_UPS = { [0] = "UNCONNECTED", "CONNECTED", "HANDED_OVER" }
local ATOMIC_OPERATIONS = {
	"READ", "SWAP", "ADD", "SUBTRACT", "MULTIPLY", "MIN", "MAX", "AND", "OR", "XOR",
	"LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR", "COMPARE_SWAP", "SWAP_IF_NE", "SWAP_IF_LE",
	"SWAP_IF_LT", "SWAP_IF_GE", "SWAP_IF_GT", "MASKED_SWAP",
}
local ATOMIC_TYPES = {
	"INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32", "INT64", "UINT64", "INT128", "UINT128",
	"FLOAT", "DOUBLE", "FLOAT_COMPLEX", "DOUBLE_COMPLEX",
}

local FIRST_DOOR, LAST_DOOR = 0xffffff00, 0xffffff02
local ASKS = {
	"ENQUEUE", "DEQUEUE", "PEEK", "CREATE", "LIST", "ATTACH", "DETACH", "RESET", "DESTROY",
	"SET_MODE", "QUERY", "PROBE", "SUBSCRIBE", "BYE",
	[128] = "COMMIT", [129] = "RELEASE", [130] = "CANCEL", [131] = "FINISH", [132] = "REATTACH",
}
local TELLS = { "ANSWER", "PROGRESS", "EVENT" }
local QUEUE_RESULTS = {
	[0] = "OK", "UNSUPPORTED", "NO_MEMORY", "STOPPING", "TOO_MANY_CLIENTS", "TOO_MANY_QUEUES",
	"FIXED", "EXISTS", "UNKNOWN", "BAD_TOKEN", "BAD_POLICY", "DESTROYED", "RESET", "WOULD_WAIT",
	"TIMED_OUT", "CANCELLED", "CHAIN_BROKEN", "TOO_LARGE", "TOO_SHORT", "FAULT", "FORGOTTEN",
}
local POLICIES = { [0] = "DEFAULT", "NONE", "PLAIN", "SIGNED", "ENCRYPTED" }

-- Fields. Each is { size, name, proto }, and a name is its filter without "wharf.".

local fields = {}
local UNSIGNED = { "uint8", "uint16", [4] = "uint32", [8] = "uint64" }

local function define(name, size, proto)
	fields[#fields + 1] = proto
	return { name = name:match("[^.]+$"), size = size, proto = proto }
end

-- `names` are of its values, and `mask` picks its bits.
local function decimal(name, size, label, names, mask)
	local field = define(name, size,
		ProtoField[UNSIGNED[size]]("wharf." .. name, label, base.DEC, names, mask))

	field.names, field.mask = names, mask
	return field
end

local function hex(name, size, label, names)
	local field = define(name, size,
		ProtoField[UNSIGNED[size]]("wharf." .. name, label, base.HEX, names))

	field.names = names
	return field
end

local function opaque(name, size, label)
	local field = define(name, size, ProtoField.bytes("wharf." .. name, label))

	field.opaque = true
	return field
end

-- Each of `flags` is { mask, name }.
local function flags(name, size, label, list)
	local field = hex(name, size, label)

	field.bits = {}
	for i, flag in ipairs(list) do
		local filter = name .. "." .. flag[2]:lower()

		field.bits[i] = define(filter, size,
			ProtoField.bool("wharf." .. filter, flag[2], 8 * size, nil, flag[1]))
	end
	return field
end

-- The same field, where it is on the wire in fewer bytes.
local function narrow(field, size)
	return setmetatable({ size = size }, { __index = field })
end

local F = {
	type = hex("type", 1, "Type", PACKETS),
	flags = flags("flags", 1, "Flags", { { 0x01, "PUSH" }, { 0x02, "PROMPT" }, { 0x04, "MORE" } }),
	path = decimal("path", 1, "Path"),
	protection = decimal("protection", 1, "Protection", PROTECTIONS),
	number = hex("number", 4, "Number"),
	reason = decimal("reason", 4, "Reason", REASONS),
	receiver = hex("receiver", 4, "Receiver's id"),
	sender = hex("sender", 4, "Sender's id"),
	checksum = hex("checksum", 4, "Checksum"),
	checksum_status = decimal("checksum.status", 1, "Checksum status",
		{ [0] = "Bad", "Good", "Not captured", "None: the channel is lossless" }),
	key_id = hex("key_id", 4, "Key id"),
	signature = opaque("signature", 16, "Signature"),
	gcm_tag = opaque("gcm_tag", TAG, "AES-GCM tag"),
	encrypted = opaque("encrypted", nil, "Encrypted frames"),
	payload = opaque("payload", nil, "Payload"),
	extra = opaque("extra", nil, "Bytes past the known fields"),
	padding = opaque("padding", nil, "Padding"),
	identity = hex("identity", 8, "Identity"),
	nonce = hex("nonce", 8, "Nonce"),
	site = hex("site", 8, "Site"),
	parameter = hex("parameter", 1, "Type", PARAMETERS),
	frame = hex("frame", 1, "Type", FRAME_TYPES),
	code = hex("code", 1, "Code"),
	size = decimal("size", 2, "Length"),
	request = hex("request", 8, "Request"),
	offset = decimal("offset", 8, "Offset in the stream"),
	length = decimal("length", 8, "Length"),
	key = hex("key", 8, "Region's key"),
	token = hex("token", 8, "Token or proof"),
	place = decimal("place", 8, "Offset in the region"),
	credit = hex("credit", 4, "Credit granted"),
	count = decimal("count", 4, "Requests"),
	subject = decimal("subject", 1, "For", SUBJECTS, 0x7f),
	name = hex("name", 8, "Connection's name"),
	rail = decimal("rail", 4, "Rail"),
	operands = opaque("operands", nil, "Operands"),
}

local GREETING = {
	decimal("version.least", 2, "Least version"), decimal("version.most", 2, "Most version"),
	decimal("class", 1, "Traffic class"), decimal("asks", 1, "Channel's protection", PROTECTIONS),
	hex("reserved", 2, "Reserved"), flags("features", 8, "Features", { { 1, "LOSSLESS" } }),
	F.identity, opaque("cookie", 32, "Cookie"),
}
local PARAMETER_FIELDS = {
	PADDING = {},
	LIMITS = {
		decimal("limits.datagram", 4, "Largest datagram"),
		decimal("limits.window", 4, "Packets in flight"),
		decimal("limits.delay", 4, "Longest delay of an ACK (ns)"),
	},
	NONCES = { opaque("nonces.own", 16, "Own"), opaque("nonces.echo", 16, "Echo"), F.site },
}

local PLACE = { F.key, F.token, F.place }
local RANGE = { F.key, F.token, F.place, decimal("range_length", 8, "Range's length") }
local WINDOW = { F.rail, hex("window.key", 4, "Key"), hex("window.address", 8, "Address") }
local ACK_RANGE = { decimal("ack.held", 2, "Packets held"), decimal("ack.gap", 2, "Then missing") }

-- In the order in which their fields come.
local OPTIONS = {
	{ 0x001, "LENGTH", { F.length } },
	{ 0x002, "PLACE", PLACE },
	{ 0x004, "RANGES", { decimal("ranges", 4, "Ranges") } },
	{ 0x008, "OFFER", {} },
	{ 0x010, "TAG", { hex("tag", 8, "Tag") } },
	{ 0x020, "IMMEDIATE", { hex("immediate", 8, "Immediate") } },
	{ 0x040, "NOTIFY", {
		hex("notify.key", 8, "Notice's key"), hex("notify.token", 8, "Notice's token or proof"),
		decimal("notify.place", 8, "Notice's offset"), hex("notify.value", 8, "Notice's value"),
	} },
	{ 0x080, "STRIDE", { decimal("piece", 8, "Piece"), decimal("stride", 8, "Stride") } },
	{ 0x100, "ATOMIC", {
		decimal("atomic.operation", 1, "Atomic operation", ATOMIC_OPERATIONS),
		decimal("atomic.type", 1, "Element type", ATOMIC_TYPES),
		decimal("atomic.arrays", 1, "Arrays"), decimal("atomic.fetch", 1, "Fetches"),
	} },
	{ 0x200, "ADD", {} },
	{ 0x400, "SOLICITED", {} },
	{ 0x800, "ORDERED", {} },
	{ 0x1000, "UNHELD", {} },
}
local UNKNOWN_OPTIONS = 0xe000

local REQUEST = {
	code = { decimal("op", 1, "Operation", OPERATIONS) },
	narrow(F.request, 4), decimal("follows", 2, "Follows"), flags("options", 2, "Options", OPTIONS),
}

-- Of each frame: the fields in its `code`, and then those that follow its header.
local FRAME_FIELDS = {
	PADDING = {},
	PING = {},
	ACK = {
		code = {
			decimal("ack.tide", 1, "Tide", nil, 0x80),
			decimal("ack.pressed", 1, "Pressed", nil, 0x40),
			decimal("ack.crowd", 1, "Crowd", nil, 0x3f),
		},
		hex("ack.largest", 4, "Largest"), decimal("ack.delay", 4, "Delay (ns)"),
		decimal("ack.waited", 2, "Waited (us)"), decimal("ack.marked", 2, "Marked"),
	},
	FLOW = {
		decimal("source", 4, "Source endpoint"), decimal("destination", 4, "Destination endpoint"),
	},
	REQUEST = REQUEST,
	MORE = { narrow(F.request, 4), F.offset },
	OUTCOME = {
		code = {
			decimal("result", 1, "Result", RESULTS, 0x7f),
			decimal("partial", 1, "Partial", nil, 0x80),
		},
		F.request, F.count, F.credit,
	},
	PULL = { F.request, F.length },
	DATA = { code = { F.subject }, F.request, F.offset },
	RELEASE = { code = { decimal("spent", 1, "Spent credit") }, F.request },
	RECALL = { F.credit },
	RETURN = { hex("returned", 4, "Credit returned") },
	DATAGRAM = REQUEST,
	HANG_UP = { code = { decimal("hang_up", 1, "Its sender was", HANG_UPS) }, F.name },
	RAIL = {
		code = { decimal("step", 1, "Step", RAIL_STEPS) },
		F.rail, decimal("purpose", 1, "Purpose", PURPOSES), opaque("card", 16, "Card"),
	},
	LOAN = { code = { F.subject }, F.request, F.offset, narrow(F.length, 4), table.unpack(WINDOW) },
	REPAY = {
		code = { F.subject, decimal("declined", 1, "Declined", nil, 0x80) }, F.request, F.offset,
	},
	LEASE = {
		code = {
			flags("rights", 1, "Rights", { { 1, "READ" }, { 2, "WRITE" }, { 4, "ATOMIC" } }),
		},
		decimal("lease.slot", 4, "Slot"), decimal("lease.version", 4, "Version"),
		F.key, F.token, F.place, F.length, table.unpack(WINDOW),
	},
	DONE = { code = { narrow(F.count, 1) }, narrow(F.request, 4), F.credit },
}

local Q = {
	version = decimal("queue.version", 1, "Version"),
	epoch = decimal("queue.epoch", 4, "Epoch"),
	letter = decimal("queue.letter", 4, "Letter"),
	size = decimal("queue.size", 2, "Size"),
	tell = decimal("queue.tell", 1, "Kind", TELLS),
	slot = decimal("queue.slot", 2, "Slot"),
	serial = decimal("queue.serial", 2, "Serial"),
	handle = decimal("queue.handle", 2, "Handle"),
	result = decimal("queue.result", 2, "Result", QUEUE_RESULTS),
	event = decimal("queue.event", 1, "Event", { [0] = "NOT_EMPTY", "NOT_FULL" }),
	timeout = decimal("queue.timeout_us", 8, "Timeout (us)"),
	length = decimal("queue.length", 8, "Length"),
	context_length = decimal("queue.context_length", 2, "Context's length"),
	context = opaque("queue.context", nil, "Context"),
	entry = opaque("queue.entry", nil, "Entry"),
	name = define("queue.name", nil, ProtoField.string("wharf.queue.name", "Name")),
	depth = decimal("queue.depth", 8, "Depth"),
	max_bytes = decimal("queue.max_bytes", 8, "Most bytes"),
	expiry = decimal("queue.expiry_us", 8, "Expiry (us)"),
	mode = decimal("queue.mode", 1, "Mode", { [0] = "WAIT", "OVERWRITE" }),
	policy = decimal("queue.policy", 1, "Policy", POLICIES),
	has_token = decimal("queue.has_token", 1, "Has a token"),
	id = hex("queue.id", 8, "Queue's id"),
	claim = hex("queue.claim", 8, "Claim"),
	from = hex("queue.from", 8, "Place in the list"),
	subscription = decimal("queue.subscription", 1, "Subscription",
		{ [0] = "NONE", "PULL", "PUSH" }),
}

local CALL = {
	Q.version, hex("queue.reserved", 1, "Reserved"), decimal("queue.slots", 2, "Slots"), Q.epoch,
	hex("queue.identity", 8, "Identity"),
}
local WELCOME = { Q.version, narrow(Q.result, 1), opaque("queue.nonce", 16, "Nonce") }
local ASK = {
	Q.size, decimal("queue.ask", 1, "Kind", ASKS),
	flags("queue.flags", 1, "Flags", { { 1, "CHAINED" }, { 2, "LISTED" }, { 4, "RETRY" } }),
	Q.slot, Q.serial, Q.handle,
}
local TELL = {
	Q.size, Q.tell, flags("queue.marks", 1, "Flags", { { 1, "REDELIVERED" }, { 2, "DUPLICATE" } }),
	Q.slot, Q.result,
}
local EVENT = { Q.size, Q.tell, Q.event, Q.handle, Q.result }
local TICKET = { Q.slot, Q.serial, Q.epoch }
local TRANSFER = { Q.timeout, Q.length, Q.context_length, decimal("queue.places", 1, "Places") }
local ATTACH = { named = true, Q.timeout, Q.id, opaque("queue.proof", 16, "Proof") }
local ENTRY = { Q.claim, Q.length, decimal("queue.enqueued_ns", 8, "Enqueued (ns)"), Q.context_length }
local PROGRESS = { decimal("queue.moved", 8, "Bytes moved") }
local DESCRIPTION = {
	Q.mode, Q.policy, Q.has_token, decimal("queue.handles", 4, "Handles"), Q.depth, Q.max_bytes,
	Q.expiry,
}

for name in ([[entries claimed arriving bytes waiting_producers waiting_consumers enqueued dequeued
	overwritten expired discarded returned queued_us transfer_us]]):gmatch("%S+") do
	DESCRIPTION[#DESCRIPTION + 1] = decimal("queue." .. name, 8, name)
end

local ASK_FIELDS = {
	ENQUEUE = TRANSFER,
	DEQUEUE = TRANSFER,
	PEEK = TRANSFER,
	CREATE = {
		named = true, Q.depth, Q.max_bytes, Q.expiry, Q.mode, Q.policy, Q.has_token,
		opaque("queue.secret", 32, "SHA-256 of the token"),
	},
	LIST = { Q.from },
	ATTACH = ATTACH,
	SET_MODE = { Q.expiry, Q.mode },
	SUBSCRIBE = { Q.event, Q.subscription },
	COMMIT = { Q.claim },
	RELEASE = { Q.claim },
	FINISH = { Q.event, Q.subscription },
	REATTACH = ATTACH,
}
local ANSWER_FIELDS = {
	DEQUEUE = ENTRY, PEEK = ENTRY, LIST = { Q.from }, ATTACH = { Q.id }, QUERY = DESCRIPTION,
}

local experts = {
	malformed = ProtoExpert.new("wharf.malformed", "Malformed", expert.group.MALFORMED,
		expert.severity.ERROR),
	corrupt = ProtoExpert.new("wharf.checksum.bad", "Bad checksum", expert.group.CHECKSUM,
		expert.severity.ERROR),
	unknown = ProtoExpert.new("wharf.unknown", "Not known to this dissector",
		expert.group.UNDECODED, expert.severity.WARN),
	failed = ProtoExpert.new("wharf.failed", "A request failed", expert.group.RESPONSE_CODE,
		expert.severity.NOTE),
}

wharf.fields = fields
wharf.experts = { experts.malformed, experts.corrupt, experts.unknown, experts.failed }

-- Reading. A reader is a part of a packet, and throws { why } rather than go past its end.

local Reader = {}
Reader.__index = Reader

-- Thrown where the capture has kept no more.
local CUT = {}

local function malformed(why)
	error({ why }, 0)
end

function Reader:left()
	return self.stop - self.at
end

-- As much of the next `size` bytes as was captured.
function Reader:range(size)
	local at = math.min(self.at, self.tvb:len())

	return self.tvb(at, math.min(size, self.tvb:len() - at))
end

function Reader:need(size)
	if size > self:left() then
		malformed("it ends before its fields do")
	elseif self.at + size > self.tvb:len() then
		error(CUT, 0)
	end
end

function Reader:peek(skip, size)
	self:need(skip + size)
	return self.tvb(self.at + skip, size):le_uint()
end

-- The next `size` bytes as a reader of their own, under a new subtree if that has a label.
function Reader:part(size, label)
	if size > self:left() then
		malformed("a length runs past the end")
	end
	local tree = label and self.tree:add(self:range(size), label) or self.tree
	local part = { tvb = self.tvb, at = self.at, stop = self.at + size, tree = tree, values = {} }

	self.at = part.stop
	return setmetatable(part, Reader)
end

local function value_of(field, range)
	if field.opaque then
		return range:raw()
	end
	local value = field.size == 8 and range:le_uint64() or range:le_uint()

	return field.mask and bit.band(value, field.mask) or value
end

-- Shows a field, keeps its value by name, and stays where it is.
function Reader:show(field)
	self:need(field.size)
	local range = self.tvb(self.at, field.size)
	local item = self.tree:add_le(field.proto, range)
	local value = value_of(field, range)

	for _, flag in ipairs(field.bits or {}) do
		item:add_le(flag.proto, range)
	end
	if field.names then
		if not field.names[value] then
			item:add_proto_expert_info(experts.unknown)
		end
		value = field.names[value] or string.format("0x%02x", value)
	end
	self.values[field.name] = value
	return value, item
end

function Reader:read(layout)
	for _, field in ipairs(layout) do
		self:show(field)
		self.at = self.at + field.size
	end
	return self.values
end

-- Shows all that is left as one field. Returns its size.
function Reader:rest(field)
	local size = self:left()

	if size > 0 and self.at < self.tvb:len() then
		self.tree:add(field.proto, self:range(size))
	end
	self.at = self.stop
	return size
end

-- Runs `read` on it, and returns that one's words for the Info column, or what went wrong.
function Reader:try(read, ...)
	local ok, result = pcall(read, self, ...)

	if ok then
		return result
	elseif result == CUT then
		return "[cut]"
	elseif type(result) ~= "table" then
		error(result, 0)
	end
	self.tree:add_proto_expert_info(experts.malformed, "Malformed: " .. result[1])
	return "[malformed]"
end

-- Frames and parameters are shaped alike. Returns the next one, past its header, and its name.
function Reader:frame(type_field, layouts)
	local name = type_field.names[self:peek(0, 1)]
	local size = self:peek(2, 2)

	if size < 4 then
		malformed("a length is less than its own header")
	end
	local frame = self:part(size, name or "Unknown")
	local layout = layouts[name] or {}

	frame.kind = frame:peek(0, 1)
	frame:read({ type_field })
	for _, field in ipairs(layout.code or { F.code }) do
		frame:show(field)
	end
	frame.at = frame.at + 1
	frame:read({ F.size })
	return frame, name, layout
end

local function joined(...)
	local words = {}

	for i = 1, select("#", ...) do
		words[#words + 1] = select(i, ...) or nil
	end
	return table.concat(words, " ")
end

-- Requests and packets are numbered from 0xffffffc0. The Info column counts them from 0.
local function ordinal(number)
	return "#" .. ((type(number) == "number" and number or number:lower()) + 64) % 0x100000000
end

-- A packet can hold hundreds of frames, and a letter as many records.
local MOST_IN_INFO = 6

local function summary(list)
	local text = table.concat(list, ", ", 1, math.min(#list, MOST_IN_INFO))

	return #list > MOST_IN_INFO and text .. ", and " .. #list - MOST_IN_INFO .. " more" or text
end

-- Queues. Only a connection whose call is in the capture is known to carry letters.

local calls, lines, remembered

function wharf.init()
	calls, lines, remembered = {}, {}, {}
end

-- Packets come in order only the first time, so what depends on earlier ones is kept from then.
local function once(reader, pinfo, learn)
	local key = pinfo.number .. ":" .. reader.at

	if not pinfo.visited then
		remembered[key] = learn()
	end
	return remembered[key]
end

local function read_name(record, size)
	record:need(size)
	local name = record:range(size):string(ENC_UTF_8)

	record.tree:add(Q.name.proto, record:range(size), name)
	record.at = record.at + size
	return '"' .. name:gsub("%c", "?"):gsub("\194[\128-\159]", "?") .. '"'
end

local function read_entry(record, values)
	record:part(values.context_length):rest(Q.context)
	record:rest(Q.entry)
	return "len=" .. tostring(values.length)
end

local function read_ask(record, pinfo, line)
	local values = record:read(ASK)
	local layout = ASK_FIELDS[values.ask] or {}

	if not pinfo.visited and record.kind < 128 then
		line.asked[values.slot] = values.ask
	end
	record:read(layout)
	if layout ~= TRANSFER then
		return joined(values.ask, layout.named and read_name(record, record:left()))
	elseif has(values.flags, 4) then
		record:part(8, "Ticket"):read(TICKET)
	end
	for _ = 1, values.places do
		record:part(32, "Place"):read(RANGE)
	end
	return joined(values.ask, read_entry(record, values))
end

local function read_tell(record, pinfo, line)
	local values = record:read(TELLS[record.kind] == "EVENT" and EVENT or TELL)

	if values.tell ~= "ANSWER" then
		record:read(values.tell == "PROGRESS" and PROGRESS or {})
		return joined(values.tell, values.event)
	end
	local asked = once(record, pinfo, function()
		return line.asked[values.slot]
	end)
	local layout = record:left() > 0 and ANSWER_FIELDS[asked] or {}

	record:read(layout)
	while asked == "LIST" and record:left() > 0 do
		record:need(record:left())
		read_name(record, record:range(record:left()):raw():find("\0", 1, true) or record:left())
	end
	return joined("ANSWER", asked, values.result, layout == ENTRY and read_entry(record, values))
end

-- One that goes on in MORE is read as far as its last record that is whole here.
local function read_letter(frame, is_whole, pinfo, line, read_record)
	local said = {}

	frame:read({ Q.letter })
	while frame:left() > 0 and (is_whole or frame:left() > 2 and frame:peek(0, 2) <= frame:left()) do
		local kind = frame:peek(2, 1)
		local record = frame:part(frame:peek(0, 2), "Record")

		record.kind = kind
		local words = read_record(record, pinfo, line)

		record.tree:set_text(words)
		record:rest(F.extra)
		said[#said + 1] = words
	end
	return "{" .. summary(said) .. "}"
end

local function read_queue(frame, values, context)
	local pinfo = context.pinfo
	local from = string.format("%s %u %u", tostring(pinfo.src), pinfo.src_port, context.source)
	local to = string.format("%s %u %u", tostring(pinfo.dst), pinfo.dst_port, context.destination)
	local role = once(frame, pinfo, function()
		local name = tostring(values.tag)

		if values.op == "CALL" and context.destination >= FIRST_DOOR and
			context.destination <= LAST_DOOR then
			calls[name] = { asked = {} }
			return { layout = CALL }
		elseif values.op == "ACCEPT" then
			local line = calls[name]

			lines[from .. ">" .. to] = line and { line = line, read = read_tell }
			lines[to .. ">" .. from] = line and { line = line, read = read_ask }
		end
		if values.op == "ACCEPT" or values.op == "REJECT" then
			return calls[name] and { layout = WELCOME }
		end
		return values.op == "SEND" and lines[from .. ">" .. to] or nil
	end)
	local is_whole = not values.length or values.length:tonumber() == frame:left()

	if role and role.layout and is_whole then
		return joined("queue", frame:read(role.layout).result)
	elseif role and role.line and frame:left() >= 4 then
		return read_letter(frame, is_whole, pinfo, role.line, role.read)
	end
end

-- Frames. Each of these reads what follows the fixed fields, and returns its words.

local function read_stream(frame, values, context)
	local size = frame:left()

	if values.ranges then
		for _ = 1, math.min(values.ranges, math.floor(size / 32)) do
			frame:part(32, "Range"):read(RANGE)
		end
	end
	local queue_words = read_queue(frame, values, context)

	frame:rest(values.op == "ATOMIC" and F.operands or F.payload)
	return queue_words
end

local function read_request(frame, values, context)
	if has(values.options, UNKNOWN_OPTIONS) then
		frame.tree:add_proto_expert_info(experts.unknown, "An option is not known")
		return joined(values.op, ordinal(values.request))
	end
	for _, option in ipairs(OPTIONS) do
		if has(values.options, option[1]) then
			frame:read(option[3])
		end
	end
	local length = tostring(values.length or frame:left())

	return joined(values.op, ordinal(values.request), values.operation,
		values.op == "SEND" and values.tag and "tag=0x" .. values.tag:tohex():gsub("^0+(.)", "%1"),
		length ~= "0" and "len=" .. length,
		has(values.options, 0x008) and "offered", read_stream(frame, values, context))
end

local function read_bytes(frame, values)
	return joined(values.frame, ordinal(values.request), "at=" .. tostring(values.offset),
		"len=" .. frame:rest(F.payload))
end

local function numbered(_, values)
	return joined(values.frame, ordinal(values.request),
		values.offset and "at=" .. tostring(values.offset),
		values.length and "len=" .. tostring(values.length),
		(values.declined or 0) ~= 0 and "declined")
end

local function read_outcome(frame, values)
	if values.count == 0 then
		return "CREDIT"
	elseif values.result and values.result ~= "OK" and values.result ~= "DEFERRED" then
		frame.tree:add_proto_expert_info(experts.failed, "A request failed: " .. values.result)
	end
	return joined(values.frame, ordinal(values.request), values.count > 1 and "x" .. values.count,
		values.result)
end

local function read_padding(frame, values)
	frame:rest(F.padding)
	return values.frame
end

-- Libraries' endpoints have high ids.
local function endpoint(id)
	return string.format(id > 0xffff and "0x%x" or "%u", id)
end

local READ_FRAME = {
	PADDING = read_padding,
	PING = read_padding,
	ACK = function(frame, values, context)
		local ranges = math.floor(frame:left() / 4)

		if context.has_ack then
			malformed("a packet has one ACK at most")
		elseif ranges < 1 or ranges > 16 then
			malformed("an ACK has 1 to 16 ranges")
		end
		context.has_ack = true
		for _ = 1, ranges do
			frame:read(ACK_RANGE)
		end
		return joined("ACK", ordinal(values.largest), ranges > 1 and "gaps=" .. ranges - 1)
	end,
	FLOW = function(_, values, context)
		context.source, context.destination = values.source, values.destination
		return "FLOW " .. endpoint(values.source) .. ">" .. endpoint(values.destination)
	end,
	REQUEST = read_request,
	DATAGRAM = function(...)
		return "DATAGRAM " .. read_request(...)
	end,
	MORE = read_bytes,
	DATA = read_bytes,
	OUTCOME = read_outcome,
	DONE = read_outcome,
	PULL = numbered,
	RELEASE = numbered,
	LOAN = numbered,
	REPAY = numbered,
	RAIL = function(_, values)
		return joined("RAIL", values.step, values.purpose:lower())
	end,
}

local function read_frame(frame, name, layout, context)
	local values = frame:read(layout)

	if not name and frame.kind >= REQUIRED then
		malformed("the frame is required, and not known")
	elseif frame.kind > FLOW and not context.source then
		malformed("no FLOW is before it")
	end
	local words = READ_FRAME[name] and READ_FRAME[name](frame, values, context) or values.frame

	frame.tree:set_text(words)
	frame:rest(F.extra)
	return words
end

local function read_frames(body, pinfo)
	local context = { pinfo = pinfo }
	local said = {}
	local fault = body:try(function()
		while body:left() > 0 do
			local frame, name, layout = body:frame(F.frame, FRAME_FIELDS)

			said[#said + 1] = frame:try(read_frame, name, layout, context)
		end
	end)

	said[#said + 1] = fault
	return summary(said)
end

-- Packets

local function read_greeting(body)
	local values = body:read(GREETING)
	local has_limits = false

	while body:left() > 0 do
		local parameter, name, layout = body:frame(F.parameter, PARAMETER_FIELDS)

		has_limits = has_limits or name == "LIMITS"
		parameter:read(layout)
		parameter:rest(F.extra)
	end
	if not has_limits then
		malformed("it has no LIMITS")
	end
	return joined("class=" .. values.class, values.asks ~= "NONE" and values.asks:lower(),
		has(values.features:lower(), 1) and "lossless")
end

local function read_word(body, header)
	body:read({ (header.type == "CHECK" or header.type == "ECHO") and F.nonce or F.identity })
	if header.protection ~= "NONE" then
		body:read({ F.site })
	end
	body:rest(F.extra)
	return header.reason
end

local crc_table = {}

for byte = 0, 255 do
	local crc = byte

	for _ = 1, 8 do
		crc = bit.bxor(bit.rshift(crc, 1), has(crc, 1) and 0x82f63b78 or 0)
	end
	crc_table[byte] = crc
end

local BAD, GOOD, NOT_CAPTURED, LOSSLESS = 0, 1, 2, 3

local function checksum_status(tvb)
	local size = tvb:reported_len() - CHECKSUM

	if tvb:len() < tvb:reported_len() then
		return NOT_CAPTURED
	elseif size < 1 then
		return BAD
	end
	local bytes, crc = tvb:raw(0, size), -1
	local band, bxor, rshift = bit.band, bit.bxor, bit.rshift

	for i = 1, size do
		crc = bxor(crc_table[band(bxor(crc, bytes:byte(i)), 0xff)], rshift(crc, 8))
	end
	return bit.bnot(crc) == tvb(size, CHECKSUM):le_int() and GOOD or BAD
end

-- Nothing in a packet says that its channel is lossless, but a capture says that it went by a pipe.
local function integrity(tvb)
	local status = checksum_status(tvb)
	local queue = interface_queue()

	return status ~= GOOD and tvb(0, 1):uint() == FRAMES and queue and queue.value == 1 and
		LOSSLESS or status
end

local function read_checksum(packet, status)
	local item = packet.tree:add(F.checksum_status.proto, status):set_generated()

	if status == BAD then
		item:add_proto_expert_info(experts.corrupt)
	end
	if status == GOOD or status == BAD then
		packet:read({ F.checksum })
	end
	return status == BAD and "[bad checksum]"
end

local function part_before(packet, trailer)
	if packet:left() < trailer then
		malformed("it is too short")
	end
	return packet:part(packet:left() - trailer)
end

local function read_raw(packet, kind)
	packet:read({ F.type })
	local size = part_before(packet, kind == RAW and 0 or CHECKSUM):rest(F.payload)

	return joined("RAW len=" .. size,
		kind == RAW_CHECKED and read_checksum(packet, checksum_status(packet.tvb)))
end

local function read_trailer(packet, layout)
	if packet.stop <= packet.tvb:len() then
		packet:read(layout)
	end
end

local function read_protected(packet, header, pinfo)
	local body = part_before(packet, TAG)
	local words = header.protection == "SIGNED" and read_frames(body, pinfo) or
		"len=" .. body:rest(F.encrypted)

	read_trailer(packet, { F.gcm_tag })
	return joined(ordinal(header.number), "[" .. header.protection:lower() .. "]", words)
end

local function read_packet(packet, pinfo)
	local kind = packet:peek(0, 1)

	if kind == RAW or kind == RAW_CHECKED then
		return read_raw(packet, kind)
	elseif not PACKETS[kind] then
		return "Unknown type " .. packet:show(F.type)
	end
	local header = packet:read({ F.type, F.flags, F.path, F.protection,
		PACKETS[kind] == "REFUSE" and F.reason or F.number, F.receiver, F.sender })
	local protected = header.protection ~= "NONE"

	if kind == FRAMES and protected then
		return read_protected(packet, header, pinfo)
	end
	local status = integrity(packet.tvb)
	local body = part_before(packet,
		(protected and SIGNATURES or 0) + (status == LOSSLESS and 0 or CHECKSUM))
	local words

	if kind == FRAMES then
		words = joined(ordinal(header.number), read_frames(body, pinfo))
	else
		words = joined(header.type, body:try(kind <= 0xd4 and read_greeting or read_word, header))
	end
	if protected then
		read_trailer(packet, { F.key_id, F.key_id, F.signature, F.signature })
	end
	return joined(words, read_checksum(packet, status))
end

function wharf.dissector(tvb, pinfo, root)
	local tree = root:add(wharf, tvb())
	local packet = { tvb = tvb, at = 0, stop = tvb:reported_len(), tree = tree, values = {} }

	pinfo.cols.protocol = "Wharf"
	pinfo.cols.info = setmetatable(packet, Reader):try(read_packet, pinfo)
	return tvb:len()
end

-- On any other port: a header that Wharf could have sent, and no checksum that is wrong.
local function recognise(tvb, pinfo, root)
	if tvb:len() < HEADER then
		return false
	end
	local kind, protection = tvb(0, 1):uint(), tvb(3, 1):uint()

	if not PACKETS[kind] or tvb(1, 1):uint() > 0x07 or tvb(2, 1):uint() ~= 0 or
		protection > ENCRYPTED then
		return false
	elseif not (kind == FRAMES and protection >= SIGNED) and integrity(tvb) == BAD then
		return false
	end
	pinfo.conversation = wharf
	wharf.dissector(tvb, pinfo, root)
	return true
end

DissectorTable.get("udp.port"):add(PORT, wharf)
wharf:register_heuristic("udp", recognise)
