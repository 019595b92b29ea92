package routes

// protocolOpenAI is for the API of OpenAI, and of the servers that copy it.
const protocolOpenAI = "openai"
