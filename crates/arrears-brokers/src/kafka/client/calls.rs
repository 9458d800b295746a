//! Every request that this client can send.

use std::ops::RangeInclusive;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

/// A request and its answer. kafka-protocol's own trait for this would need its broker half compiled too.
pub trait Call: Encodable + HeaderVersion {
    /// The request's number on the wire.
    const KEY: ApiKey;
    /// The versions whose meaning the callers rely on.
    const SPOKEN: RangeInclusive<i16>;
    /// The answer.
    type Response: Decodable + HeaderVersion;
}

macro_rules! calls {
    ($($key:ident: $request:ty => $response:ty, $versions:expr;)*) => {$(
        impl Call for $request {
            const KEY: ApiKey = ApiKey::$key;
            const SPOKEN: RangeInclusive<i16> = $versions;
            type Response = $response;
        }
    )*};
}

calls! {
    ApiVersions: ApiVersionsRequest => ApiVersionsResponse, 0..=0;
    ConsumerGroupDescribe: ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse, 0..=1;
    DescribeConfigs: DescribeConfigsRequest => DescribeConfigsResponse, 1..=4;
    DescribeGroups: DescribeGroupsRequest => DescribeGroupsResponse, 0..=5;
    DescribeLogDirs: DescribeLogDirsRequest => DescribeLogDirsResponse, 1..=4;
    DescribeProducers: DescribeProducersRequest => DescribeProducersResponse, 0..=0;
    DescribeShareGroupOffsets: DescribeShareGroupOffsetsRequest => DescribeShareGroupOffsetsResponse, 0..=1;
    // Later versions name topics by id.
    Fetch: FetchRequest => FetchResponse, 4..=12;
    // Later versions take many groups at once.
    FindCoordinator: FindCoordinatorRequest => FindCoordinatorResponse, 0..=3;
    InitProducerId: InitProducerIdRequest => InitProducerIdResponse, 0..=4;
    ListGroups: ListGroupsRequest => ListGroupsResponse, 0..=5;
    // Earlier versions cannot ask for the stable offset.
    ListOffsets: ListOffsetsRequest => ListOffsetsResponse, 2..=7;
    // Earlier versions cannot forbid creating the topic.
    Metadata: MetadataRequest => MetadataResponse, 4..=12;
    // Later versions name topics by id.
    OffsetCommit: OffsetCommitRequest => OffsetCommitResponse, 2..=9;
    // Later versions name topics by id.
    Produce: ProduceRequest => ProduceResponse, 3..=12;
    // Earlier versions cannot ask for all topics, and later ones name them by id.
    OffsetFetch: OffsetFetchRequest => OffsetFetchResponse, 2..=9;
    SaslAuthenticate: SaslAuthenticateRequest => SaslAuthenticateResponse, 0..=2;
    // After version 0, the login would not be framed as requests.
    SaslHandshake: SaslHandshakeRequest => SaslHandshakeResponse, 1..=1;
    ShareGroupDescribe: ShareGroupDescribeRequest => ShareGroupDescribeResponse, 1..=1;
    StreamsGroupDescribe: StreamsGroupDescribeRequest => StreamsGroupDescribeResponse, 0..=0;
}
